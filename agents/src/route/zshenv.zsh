
# Every zsh reads this file first, as $ZDOTDIR/.zshenv.
if [[ ${ZSH_EXECUTION_STRING-} == __CODEX_SNAPSHOT_* ]]; then
    _groundstop_pass_wrapper
    return 0
fi
_groundstop_options=()
_groundstop_zsh=${ZSH_ARGZERO:-zsh}
if [[ ${_groundstop_zsh:t} != zsh* ]]; then _groundstop_zsh=zsh; fi
if [[ -o login ]]; then _groundstop_options+=(-l); fi
if [[ -o pipefail ]]; then _groundstop_options+=(-o pipefail); fi
if [[ $- == *[Ceiux]* ]]; then _groundstop_options+=("-${-//[^Ceiux]/}"); fi
if _groundstop_is_within_call; then
    # With a script, that is what ZSH_ARGZERO names.
    if [[ -t 0 && -o interactive && ${ZSH_ARGZERO:t} == (-|)zsh ]] &&
        [[ -z ${ZSH_EXECUTION_STRING+set}${GROUNDSTOP_SHELL-} ]]; then
        _groundstop_route_terminal "$_groundstop_zsh" "${_groundstop_options[@]}"
    fi
elif [[ -n ${ZSH_EXECUTION_STRING+set} && -n ${CODEX_TOOL_CALL_ID-} && $# == 0 ]]; then
    _groundstop_route_call "$ZSH_EXECUTION_STRING" "$_groundstop_zsh" "${_groundstop_options[@]}"
fi
_groundstop_leave
_groundstop_forget
if [[ -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then source "${ZDOTDIR:-$HOME}/.zshenv"; fi
# Once it has found the user's files, it can watch the terminal for the shells that it starts.
if [[ -t 0 && -n ${ZSH_EXECUTION_STRING-} && ${ENV-} == "$_groundstop_env" ]]; then
    trap 'if [[ $ZSH_EVAL_CONTEXT == cmdarg* ]]; then export ZDOTDIR=$_groundstop_folder; trap - DEBUG; fi' DEBUG
fi
