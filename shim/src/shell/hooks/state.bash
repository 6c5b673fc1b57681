# shellcheck shell=bash disable=SC2154
# Tells the shim about this bash. These run inside a trap, where a bare `return` gives the status from before it.

__gs_request() { __gs_send check "$SHELLOPTS:$BASHOPTS" "$0" "$@"; }

__gs_tell_variable() {
  [[ $1 != _ ]] || builtin set -- __gs_last_word
  local __gs_name="$1[@]" __gs_kind=plain
  if [[ -z ${!__gs_name+set} ]]; then
    __gs_send answer
    return $?
  fi
  local -a __gs_values=("${!__gs_name}") __gs_keys __gs_dense=()
  builtin eval "__gs_keys=(\"\${!$1[@]}\")"
  if [[ ${!__gs_name@a} == *A* ]] || ((__gs_keys[-1] > ${#__gs_keys[@]} + 10000)); then
    __gs_kind=unknown
  elif ((__gs_keys[-1] >= ${#__gs_keys[@]})); then
    # Empty elements fill the gaps of a sparse array.
    local __gs_at
    for ((__gs_at = 0; __gs_at <= __gs_keys[-1]; __gs_at++)); do __gs_dense[__gs_at]=; done
    for __gs_at in "${!__gs_keys[@]}"; do __gs_dense[__gs_keys[__gs_at]]=${__gs_values[__gs_at]}; done
    __gs_values=("${__gs_dense[@]}")
  fi
  [[ ${!__gs_name@a} != *x* || $__gs_kind == unknown ]] || __gs_kind=exported
  __gs_send answer "$__gs_kind" "${__gs_values[@]}"
}

__gs_tell_function() {
  local __gs_definition=
  if builtin declare -F -- "$1" >/dev/null; then
    __gs_definition=$(builtin declare -f -- "$1") || return 1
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
