name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Debian has Chromium as a plain package. Each test makes namespaces of its own, which takes a privileged container.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let the jails be nested
        run: echo 0 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - name: Own the checkout, so that git and cargo will read it
        run: chown -R "$(id -u)" .
      - run: .ci/run
