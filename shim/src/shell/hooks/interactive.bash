# shellcheck shell=bash disable=SC2154,SC2016
# Checks each command that is entered in bash, whole, before any of it runs.
#
# Bash expands PS0 between reading a command and running it, however it was entered. Ours sends the shell a signal,
# whose trap runs next, in the shell itself, and can abandon the command. The text comes from the history list.

__gs_ps0='${__gs_nothing[__gs_line=LINENO]-}$({ builtin kill -URG $$; } 2>/dev/null)'
__gs_trap='{ __gs_entered "$?" "$@" "$_"; } 2>/dev/null'
__gs_prompt_command='{ __gs_prompt "$?" "$_"; } 2>/dev/null'
__gs_line='' __gs_checked_line='' __gs_refused='' __gs_ran='' __gs_seen='' __gs_nothing=()
__gs_history_off='' __gs_literal_prompt=''

# Has bash keep every line, while the variables that say otherwise still show the user's values.
# Bash acts on them when they are assigned by name, and not when they are assigned through a reference.
__gs_keep_all_history() {
  local __gs_name __gs_value
  for __gs_name in HISTCONTROL HISTIGNORE HISTSIZE; do
    __gs_value=${!__gs_name-}
    [[ -n $__gs_value && ($__gs_name != HISTSIZE || $__gs_value == 0) ]] || continue
    local -n "__gs_$__gs_name=$__gs_name"
    builtin printf -v "$__gs_name" %s '' || continue
    builtin printf -v "__gs_$__gs_name" %s "$__gs_value"
  done
}

__gs_last_entry() { HISTTIMEFORMAT='' builtin history 1; }

# Enters the newest line, $1, in the history again, this time by the user's own settings.
__gs_file_history() {
  [[ -n $__gs_history_off${HISTCONTROL-}${HISTIGNORE-} || ${HISTSIZE-} == 0 ]] || return 0
  local __gs_name
  builtin history -d -1 || :
  for __gs_name in HISTCONTROL HISTIGNORE HISTSIZE; do
    [[ -z ${!__gs_name-} ]] || builtin printf -v "$__gs_name" %s "${!__gs_name}" || :
  done
  [[ -n $__gs_history_off ]] || builtin history -s -- "$1"
  __gs_keep_all_history
  __gs_seen=$(__gs_last_entry)
}

# Sets the caller's __gs_text to the line that has come since we last looked, and fails if none has.
__gs_take_entry() {
  local __gs_entry
  __gs_entry=$(__gs_last_entry)
  [[ -n $__gs_entry && $__gs_entry != "$__gs_seen" ]] || return 1
  __gs_seen=$__gs_entry __gs_text=${__gs_entry#*[0-9][ *] }
  __gs_file_history "$__gs_text"
}

# Keeps our hook in PROMPT_COMMAND, last, so that no other can undo its work. bash-preexec's must stay behind it.
__gs_hook_prompt() {
  local __gs_index __gs_last=
  for __gs_index in "${!PROMPT_COMMAND[@]}"; do
    [[ ${PROMPT_COMMAND[__gs_index]} == __bp_interactive_mode ]] || __gs_last=$__gs_index
  done
  [[ -z $__gs_last || ${PROMPT_COMMAND[__gs_last]} != "$__gs_prompt_command" ]] || return 0
  for __gs_index in "${!PROMPT_COMMAND[@]}"; do
    [[ ${PROMPT_COMMAND[__gs_index]} != "$__gs_prompt_command" ]] || builtin unset "PROMPT_COMMAND[$__gs_index]"
  done
  builtin printf -v "PROMPT_COMMAND[$((${__gs_last:-0} + 1))]" %s "$__gs_prompt_command"
}

# Puts back whatever a command or a start-up file has taken away.
__gs_arm() {
  # shellcheck disable=SC2064
  builtin trap -- "$__gs_trap" URG
  [[ ${PS0-} == *"$__gs_ps0"* ]] || builtin printf -v PS0 %s "${PS0-}$__gs_ps0" || __gs_give_up 'PS0 is read-only'
  builtin export -n PS0
  __gs_hook_prompt || :
  builtin shopt -s cmdhist
  __gs_keep_all_history
}

__gs_give_up() {
  builtin echo "groundstop: this shell cannot be guarded: $1"
  [[ -z $__gs_agent ]] || builtin exit 126
}

__gs_prompt() {
  local __gs_text
  __gs_send ended "$1" || :
  [[ -n $__gs_checked_line ]] || __gs_guard_nested_shells
  # A comment or a syntax error is in the history, although no command came of it.
  [[ -n $__gs_ran || -z $__gs_checked_line ]] || __gs_take_entry || :
  __gs_seen=$(__gs_last_entry) __gs_ran='' __gs_checked_line=none
  __gs_arm
  [[ -o history ]] || { __gs_history_off=1 && builtin set -o history; }
  builtin shopt -q promptvars || __gs_literal_prompt=1
  [[ -z $__gs_literal_prompt ]] || __gs_keep_prompt_literal
}

# PS0 needs `promptvars`, but a user who switched it off may have text in PS1 that must not be expanded.
__gs_keep_prompt_literal() {
  [[ ${PS1-} == '${__gs_shown_ps1}' ]] || __gs_own_ps1=${PS1-}
  builtin shopt -u promptvars
  __gs_shown_ps1=${__gs_own_ps1@P} PS1='${__gs_shown_ps1}'
  builtin shopt -s promptvars
}

# __gs_entered STATUS [ARG]... LAST_WORD
__gs_entered() {
  [[ -n $__gs_line ]] || return 0
  local __gs_text='' __gs_last_word=${*: -1}
  # An alias of several lines makes several commands of one line, and one verdict covers them.
  if __gs_take_entry || [[ $__gs_line != "$__gs_checked_line" ]]; then
    __gs_checked_line=$__gs_line __gs_ran=1 __gs_refused=1
    __gs_admit "$1" "$__gs_text" "${@:2:$#-2}" && __gs_refused=
  fi
  __gs_line=
  __gs_arm
  # If the user has history off, they must be able to switch it on again.
  [[ -z $__gs_history_off || $__gs_text != *[-+]o\ history* ]] || { __gs_history_off='' && builtin set +o history; }
  if [[ -n $__gs_refused ]]; then
    # Too many arguments make bash abandon the whole command, whatever is done about SIGINT.
    __gs_return 126 || builtin shift 1 1 || builtin exit 126
  fi
  __gs_follow_exec "$__gs_text"
}

# `exec bash` is how people reload their settings, and it passes over functions.
__gs_follow_exec() {
  local __gs_exec __gs_shell __gs_option
  [[ $1 == *exec* && $1 != *$'\n'* && -t 0 ]] || return 0
  IFS=$' \t' builtin read -r __gs_exec __gs_shell __gs_option <<<"${1//\"/}"
  [[ $__gs_shell != '$SHELL' ]] || __gs_shell=${SHELL-}
  if [[ $__gs_exec == exec && $__gs_option != *[^a-z-]* && $(builtin declare -f -- "$__gs_shell") == *__gs_nested* ]] &&
    __gs_needs_guard ${__gs_option:+"$__gs_option"}; then
    GROUNDSTOP_AGENT=$__gs_agent GROUNDSTOP_WORKSPACE=$__gs_workspace \
      builtin exec "$__gs_shim" "--shell=$__gs_shell" ${__gs_option:+"$__gs_option"} 2>/dev/tty
  fi
}

# `fc`, Ctrl-X Ctrl-E and vi's `v` run text without entering it. All three come through here.
fc() {
  local __gs_editor=${FCEDIT:-${EDITOR:-vi}} __gs_changes=() __gs_options=()
  while [[ ${1-} == -[a-z]* ]]; do
    case $1 in
    -e) __gs_editor=${2-} && builtin set -- "$1" "${@:3}" ;;
    -e*) __gs_editor=${1#-e} ;;
    *l*) builtin fc "${__gs_options[@]}" "$@"; return $? ;;
    *s*) __gs_editor=- ;;
    *) __gs_options+=("$1") ;;
    esac
    builtin shift
  done
  if [[ $__gs_editor == - ]]; then
    while [[ ${1-} == *=* ]]; do __gs_changes+=("$1") && builtin shift; done
    __gs_editor=__gs_substitute
    builtin set -- "${1:--1}"
  fi
  builtin fc "${__gs_options[@]}" -e __gs_edit "$@"
}

__gs_substitute() {
  local __gs_text __gs_change
  __gs_text=$(<"$1")
  for __gs_change in "${__gs_changes[@]}"; do __gs_text=${__gs_text//"${__gs_change%%=*}"/"${__gs_change#*=}"}; done
  builtin printf '%s\n' "$__gs_text" >|"$1"
}

# Runs before the user's start-up files, which Ctrl-C may cut short, and again after them.
__gs_begin() {
  __gs_arm
  __gs_hook_prompt || __gs_give_up 'PROMPT_COMMAND is read-only'
}

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)); then
  __gs_give_up 'that takes bash 5.1 or later'
  builtin unset -f fc
  __gs_begin() { :; }
else
  { __gs_begin; } 2>/dev/null
  # Each of PS0 and PROMPT_COMMAND puts back the other, but a sourced file may replace both.
  builtin trap -- '{ [[ -n ${FUNCNAME-} ]] || __gs_arm "$_"; } 2>/dev/null' RETURN
fi
