# Tells the shim about this zsh. Its strings may hold NUL, which is sent as a byte that is not UTF-8.

__gs_request() {
  local __gs_options="$(builtin unsetopt kshoptionprint; builtin setopt)"
  builtin emulate -L zsh -o nomultibyte
  __gs_send check "$__gs_options" "$ZSH_ARGZERO" "${@//$'\0'/$'\xff'}"
}

__gs_tell_variable() {
  builtin emulate -L zsh -o nomultibyte
  [[ $1 != _ ]] || 1=__gs_last_word
  local __gs_kind=plain
  local -a __gs_values
  (( ${(P)+1} )) || { __gs_send answer; return }
  __gs_values=("${(@P)1}")
  [[ ${(Pt)1} != *-export* ]] || __gs_kind=exported
  [[ ${(Pt)1} != association* ]] || __gs_kind=unknown __gs_values=()
  __gs_send answer $__gs_kind "${(@)__gs_values//$'\0'/$'\xff'}"
}

__gs_tell_function() {
  builtin emulate -L zsh -o nomultibyte
  (( ${+functions[$1]} )) || { __gs_send answer; return }
  __gs_send answer $'{\n'"${${functions[$1]:-:}//$'\0'/$'\xff'}"$'\n}'
}

__gs_tell_alias() {
  [[ -o aliases ]] || { __gs_send answer; return }
  builtin emulate -L zsh -o nomultibyte
  local __gs_text=${aliases[$1]-${galiases[$1]-}}
  # An entered line comes with its aliases expanded, so one that names itself would be expanded twice.
  [[ -z ${__gs_shim-} || " $__gs_text " != *" $1 "* ]] || __gs_text=
  __gs_send answer ${__gs_text//$'\0'/$'\xff'}
}
