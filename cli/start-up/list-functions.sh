#!/usr/bin/env bash
# Prints functions.txt: the functions that profiles caught running, in the order of the profiles. A name that has gone
# out of date costs only speed. Usage: list-functions.sh UNSTRIPPED-GROUNDSTOP PERF-DATA...
set -euo pipefail

# Hashes differ from build to build, so a name stands for every instance of a generic function.
without_hashes() {
  sed -E 's/17h[0-9a-f]{16}E.*/17h/; s/Cs[0-9a-zA-Z]{8,}_([0-9]+)/Cs*_\1/g'
}

binary=$1
shift
# One with too many instances would bring in more cold code than the page that it saves.
bulky=$(nm --print-size --radix=d "$binary" | awk 'NF == 4 { print $2, $4 }' | without_hashes |
  awk '{ bytes[$2] += $1; count[$2]++ } END { for (name in bytes) if (count[name] > 1 && bytes[name] > 98304) print name }')
for profile in "$@"; do
  perf script --input "$profile" --fields ip,sym --no-demangle --comms groundstop,groundstop-sh |
    awk '$2 ~ /^_(ZN|R)/ { print $2 }' | without_hashes | sort -u
done | awk '!seen[$0]++' | grep -vxF "$bulky"
