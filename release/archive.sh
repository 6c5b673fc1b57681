#!/usr/bin/env bash
# Builds the release archive for this machine from what is committed, and prints its path.
#
#   release/archive.sh [OUTPUT_FOLDER [OPTION_FOR_CARGO_INSTALL]...]
#
# The binaries come from `cargo install --git`, as a user's would. The archive is laid out like ~/.local.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
output=$(mkdir -p "${1:-$checkout/target/dist}" && cd "${1:-$checkout/target/dist}" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cd "$checkout"

# In a target folder that has been used, `cargo install --git` takes another commit's build for this one's.
CARGO_TARGET_DIR=$stage/target cargo install --locked --no-track --git "file://$checkout" --rev "$(git rev-parse HEAD)" --root "$stage/root" "${@:2}" groundstop
groundstop=$stage/root/bin/groundstop
name=$("$groundstop" --version | tr ' ' -)-$(rustc --print host-tuple)

share=$stage/root/share
manual=$share/doc/groundstop
mkdir -p "$manual" "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
"$groundstop" man > "$share/man/man1/groundstop.1"
"$groundstop" completions bash > "$share/bash-completion/completions/groundstop"
"$groundstop" completions zsh > "$share/zsh/site-functions/_groundstop"
"$groundstop" completions fish > "$share/fish/vendor_completions.d/groundstop.fish"
git archive HEAD README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs | tar -x -C "$manual"

# The libraries' licences ask for their notices to go with the binaries.
cargo fetch --locked --target "$(rustc --print host-tuple)"
{
  echo "The source of each crate below is at https://crates.io/crates/NAME/VERSION."
  echo "Where the GNU C Library is linked in, it is under the LGPL 2.1 or later. Build from source to link with another."
  cargo tree --locked --package groundstop --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' |
    grep -v '^groundstop' | sort -u | while read -r crate version licence; do
    printf '\n===== %s %s: %s =====\n' "$crate" "$version" "$licence"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${version#v}" -maxdepth 1 -type f \
      \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -print0 | sort -z | xargs -0 -r cat
  done
} > "$manual/THIRD-PARTY-NOTICES"

mv "$stage/root" "$stage/$name"
tar -c -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --mtime="@$(git log -1 --format=%ct)" "$name" |
  gzip -n > "$output/$name.tar.gz"
(cd "$output" && sha256sum "$name.tar.gz" > "$name.tar.gz.sha256")
echo "$output/$name.tar.gz"
