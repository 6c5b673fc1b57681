# shellcheck shell=bash disable=SC2154
# Tells the shim about this bash.

__gs_request() { __gs_send check "$SHELLOPTS:$BASHOPTS" "$0" "$@"; }

__gs_tell_variable() {
  [[ $1 != _ ]] || builtin set -- __gs_last_word
  local __gs_name="$1[@]" __gs_kind=plain
  if [[ -z ${!__gs_name+set} ]]; then
    __gs_send answer
    return
  fi
  local -a __gs_values=("${!__gs_name}") __gs_keys
  builtin eval "__gs_keys=(\"\${!$1[@]}\")"
  # A list cannot stand for an associative or sparse array.
  [[ ${!__gs_name@a} != *A* && ${__gs_keys[*]: -1} == "$((${#__gs_keys[@]} - 1))" ]] || __gs_values=($'\xff')
  [[ ${!__gs_name@a} != *x* ]] || __gs_kind=exported
  __gs_send answer "$__gs_kind" "${__gs_values[@]}"
}

__gs_tell_function() {
  local __gs_definition=
  if builtin declare -F -- "$1" >/dev/null; then
    __gs_definition=$(builtin declare -f -- "$1") || return
  fi
  __gs_send answer ${__gs_definition:+"${__gs_definition#*$'\n'}"}
}

__gs_tell_alias() {
  if builtin shopt -q expand_aliases && [[ -n ${BASH_ALIASES[$1]+set} ]]; then
    __gs_send answer "${BASH_ALIASES[$1]}"
  else
    __gs_send answer
  fi
}
