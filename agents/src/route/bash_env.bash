# shellcheck shell=bash

# Every bash that is not interactive reads this file first, as $BASH_ENV.
if [[ ${BASH_EXECUTION_STRING-} == __CODEX_SNAPSHOT_* ]]; then
    _groundstop_pass_wrapper
    return 0
fi
if [[ ${BASH_EXECUTION_STRING+set} && ${CODEX_TOOL_CALL_ID-} && $# == 0 ]] && ! _groundstop_is_within_call; then
    _groundstop_options=()
    if shopt -q login_shell; then _groundstop_options+=(-l); fi
    if [[ -o pipefail ]]; then _groundstop_options+=(-o pipefail); fi
    if [[ $- == *[Cefux]* ]]; then _groundstop_options+=("-${-//[!Cefux]/}"); fi
    _groundstop_route_call "$BASH_EXECUTION_STRING" "$BASH" ${_groundstop_options[@]+"${_groundstop_options[@]}"}
fi
_groundstop_leave
_groundstop_forget
# Bash expands the variable's value, and passes over a file that is not there.
if [[ ${BASH_ENV-} ]]; then eval "if [[ -e \"$BASH_ENV\" ]]; then . \"$BASH_ENV\"; fi"; fi
