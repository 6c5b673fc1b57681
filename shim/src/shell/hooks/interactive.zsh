# Checks each command that is entered in zsh, whole, before any of it runs.
#
# zsh calls preexec hooks between reading a command and running it, however it was entered, and an interrupt
# there abandons the command.

__gs_last_word=

# Each of the three hooks puts back the others, so it takes more than a careless assignment to lose the guard.
__gs_arm() {
  builtin emulate -L zsh
  builtin typeset -ga preexec_functions precmd_functions zshaddhistory_functions
  (( ${precmd_functions[(Ie)__gs_prompt]} )) || precmd_functions+=(__gs_prompt)
  (( ${zshaddhistory_functions[(Ie)__gs_arm]} )) || zshaddhistory_functions+=(__gs_arm)
  # zsh skips the hooks that follow one that hits an error, so ours comes first, even before plain `preexec`.
  if (( ${+functions[preexec]} )); then
    functions[__gs_users_preexec]=$functions[preexec]
    builtin unfunction preexec
    preexec_functions=(__gs_users_preexec ${preexec_functions:#__gs_users_preexec})
  fi
  preexec_functions=(__gs_entered ${preexec_functions:#__gs_entered})
}

__gs_prompt() {
  { __gs_send ended "$?" || :; __gs_arm } 2>/dev/null
}

__gs_entered() {
  # Any other kind of command would reset $_ before we could read it.
  builtin set -- "$?" "$3" "$_"
  local __gs_status=$1 __gs_text=$2 __gs_last_word=$3
  {
    __gs_arm
    __gs_quote_hashes
    __gs_admit "$__gs_status" "$__gs_text" && return
    builtin emulate -L zsh
    builtin sched +0 '__gs_return 126'
    TRAPINT() { return 126 }
    builtin kill -INT $$
    builtin exit 126
  } 2>/dev/null
}

# zsh's rendering of a command has no comments, so a word that begins with # is a word.
__gs_quote_hashes() {
  builtin emulate -L zsh
  [[ -z ${(M)${(z)__gs_text}:#\#*} ]] || __gs_text=${${${__gs_text// \#/ \\#}//$'\n'\#/$'\n'\\#}//$'\t'\#/$'\t'\\#}
  [[ $__gs_text != \#* ]] || __gs_text=\\$__gs_text
}

# `fc` and `r` run text without entering it.
__gs_fc() {
  local __gs_editor=${FCEDIT:-${EDITOR:-vi}}
  case ${1-} in
    (-e) __gs_editor=${2-}; builtin shift 2 ;;
    (-s) __gs_editor=-; builtin shift ;;
    (-*[lpPRWA]*) builtin fc "$@"; return ;;
  esac
  [[ $__gs_editor != - ]] || __gs_editor=:
  builtin fc -e __gs_edit "$@"
}

# Runs just before the first prompt, after the user's start-up files.
__gs_begin() {
  builtin emulate -L zsh
  __gs_arm
  __gs_guard_nested_shells
  (( ${+aliases[fc]} + ${+functions[fc]} )) || builtin alias fc=__gs_fc
  (( ${+aliases[r]} + ${+functions[r]} + ! ${+builtins[r]} )) || builtin alias r='__gs_fc -s'
}

__gs_arm
builtin sched +0 __gs_begin
