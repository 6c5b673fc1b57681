#!/usr/bin/env bash
# Fuzzes targets one after another, each in a jail, and fails if there are findings. Needs cargo-fuzz and bubblewrap.
#
#   tests/fuzz/run.sh SECONDS_EACH [TARGET]... [-LIBFUZZER_OPTION=VALUE]...
#
# Without a target it takes them all. Corpus, log and findings are kept in target/fuzz/TARGET.
#   STRETCH=N   repeats two short pieces of each input N times, to find deep recursion and quadratic time
#   FUZZER=FILE uses a fuzzer that is built already
set -euo pipefail

seconds=${1:?how many seconds for each target?}
checkout=$(cd "$(dirname "$0")/../.." && pwd)
targets=() options=()
for argument in "${@:2}"; do
  if [[ $argument == -* ]]; then options+=("$argument"); else targets+=("$argument"); fi
done

if [ -z "${FUZZER:-}" ]; then
  # No reader has unsafe code, so a sanitizer would add little. The dev profile checks for overflow.
  (cd "$checkout/tests/fuzz" && cargo fuzz build --fuzz-dir . --dev --sanitizer none --no-trace-compares --no-cfg-fuzzing)
  FUZZER=$checkout/target/$(rustc --print host-tuple)/debug/readers
fi

# A read-only system, a home in memory, and no network but its own loopback.
jail=(bwrap --unshare-all --unshare-user --uid 1000 --gid 1000 --die-with-parent --new-session --clearenv --as-pid-1
  --dev /dev --proc /proc --tmpfs /tmp --tmpfs /home --tmpfs /srv --chdir /tmp
  --ro-bind "$checkout" /jail/checkout --ro-bind "$FUZZER" /jail/fuzzer
  --setenv HOME /home/dev --setenv PATH /usr/bin:/bin --setenv STRETCH "${STRETCH:-}")
for folder in /usr/bin /usr/lib /usr/lib64 /usr/libexec /bin /lib /lib64; do
  jail+=(--ro-bind-try "$folder" "$folder")
done

[ ${#targets[@]} -gt 0 ] || mapfile -t targets < <("${jail[@]}" /jail/fuzzer)
failed=0
for target in "${targets[@]}"; do
  kept=$checkout/target/fuzz/$target
  mkdir -p "$kept"/{corpus,findings}
  TIMEFORMAT="$target: %U s user, %S s system"
  time "${jail[@]}" --bind "$kept" /jail/kept --setenv TARGET "$target" /jail/fuzzer \
    -max_total_time="$seconds" -rss_limit_mb=1024 -timeout=30 -max_len=4096 -entropic=0 -print_final_stats=1 \
    -dict=/tmp/dictionary -artifact_prefix=/jail/kept/findings/ "${options[@]}" /jail/kept/corpus /tmp/seeds \
    > "$kept/log" 2>&1 < /dev/null || { failed=1; tail -n 20 "$kept/log"; }
  grep -s number_of_executed_units "$kept/log" || true
  if find "$kept/findings" -type f ! -name '*.txt' | grep .; then failed=1; fi
done
exit "$failed"
