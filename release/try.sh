#!/usr/bin/env bash
# Installs an archive as the README says and uses it, in a jail that has neither the checkout nor the user's home.
#
#   release/try.sh ARCHIVE
set -euo pipefail

bwrap --unshare-all --die-with-parent --uid 1000 --gid 1000 --clearenv --setenv HOME /home/dev --setenv PATH /home/dev/.local/bin:/usr/bin:/bin \
  --ro-bind /usr /usr --ro-bind /etc /etc --ro-bind-try /bin /bin --ro-bind-try /lib /lib --ro-bind-try /lib64 /lib64 \
  --proc /proc --dev /dev --tmpfs /tmp --dir /home/dev/.local --dir /home/dev/project --chdir /home/dev/project \
  --ro-bind "$1" /tmp/groundstop.tar.gz bash -euo pipefail <<'JAIL'
tar -xf /tmp/groundstop.tar.gz --strip-components=1 -C ~/.local
git init -q
echo work > notes.md

verdict=$(groundstop check 'rm -rf $HOME/..') && exit 1
grep USER_HOME_PARENT <<< "$verdict"

groundstop-sh -c 'rm notes.md'
test ! -e notes.md
groundstop undo
grep work notes.md

groundstop install codex
groundstop doctor codex
groundstop log verify
JAIL
