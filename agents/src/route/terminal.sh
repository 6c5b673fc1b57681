# shellcheck shell=sh

# An interactive sh reads this file as $ENV, and an interactive bash before its first prompt.
# GROUNDSTOP_SHELL marks a shell that is guarded already.
if [ -t 0 ] && [ -z "${GROUNDSTOP_SHELL-}" ]; then
    if [ -z "${BASH-}" ] || [ "${0##*/}" = sh ]; then
        _groundstop_route_terminal bash --norc
    fi
    set --
    if [ -r /proc/self/cmdline ]; then
        # shellcheck disable=SC2016 # Only bash comes here, but sh must be able to read the file.
        eval 'while IFS= read -r -d "" _groundstop_word; do set -- "$@" "$_groundstop_word"; done </proc/self/cmdline'
        shift
    fi
    _groundstop_route_terminal "$BASH" "$@"
fi
_groundstop_forget
