name: Groundstop verify
description: Checks a branch against the rules that its base has in AGENTS.md, the mission and CODEOWNERS.

inputs:
  base:
    description: The revision to compare with. Check out with `fetch-depth 0`, so that it is there.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  fail-on:
    description: "`review` fails whenever a person should look. `violation` fails only on a violation or a failed test."
    default: review

outputs:
  report:
    description: The path of the signed report, in JSON.
    value: ${{ runner.temp }}/groundstop/report.json
  sarif:
    description: The path of the results in SARIF.
    value: ${{ runner.temp }}/groundstop/results.sarif

runs:
  using: composite
  steps:
    - name: Build Groundstop
      shell: bash
      # Built in its own folder, so that no cargo setting or toolchain file of the branch under test applies.
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --path cli --root "$RUNNER_TEMP/groundstop"
    - name: Verify
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        out="$RUNNER_TEMP/groundstop"
        "$out/bin/groundstop" verify --base="$BASE" --fail-on="$FAIL_ON" --json \
          --markdown="$GITHUB_STEP_SUMMARY" --sarif="$out/results.sarif" > "$out/report.json"
