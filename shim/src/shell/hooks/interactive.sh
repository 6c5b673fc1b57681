# shellcheck shell=bash disable=SC2154
# What interactive bash and zsh share. The shim sets __gs_shim, __gs_agent and __gs_workspace before this;
# __gs_agent is empty in a person's shell.

# Not exported: it tells start-up files that this very shell is guarded.
# shellcheck disable=SC2034
GROUNDSTOP_SHELL=1

# __gs_admit STATUS TEXT [ARG]...: succeeds if TEXT may run.
__gs_admit() {
  local __gs_result=0
  __gs_check "$@" || __gs_result=$?
  ((__gs_result == 2)) || return "$__gs_result"
  if [[ -z $__gs_agent ]]; then
    builtin echo 'groundstop: the guard cannot be reached, so this runs unchecked'
  else
    builtin echo 'groundstop: BLOCKED, NOT_RUN (executed: false): the guard cannot be reached. Start a new shell.'
    return 1
  fi
}

# Succeeds if a shell with these arguments would go on to read commands that this shell's guard never sees.
__gs_needs_guard() {
  local __gs_argument
  for __gs_argument in "$@"; do
    case $__gs_argument in (--norc | --noprofile | --login | --noediting | --posix) ;; (--?* | -*[coO]* | [^-]*) return 1 ;; esac
  done
  [[ -n $__gs_agent || -t 0 && -x $__gs_shim ]]
}

# __gs_nested SHELL [ARG]...
__gs_nested() {
  local __gs_shell=$1
  builtin shift
  if __gs_needs_guard "$@"; then
    GROUNDSTOP_AGENT=$__gs_agent GROUNDSTOP_WORKSPACE=$__gs_workspace "$__gs_shim" "--shell=$__gs_shell" "$@"
  else
    builtin command "$__gs_shell" "$@"
  fi
}

# The user's own functions win.
__gs_guard_nested_shells() {
  local __gs_shell
  for __gs_shell in bash zsh {,/usr}/bin/{bash,zsh}; do
    if ! builtin declare -f "$__gs_shell" >/dev/null && builtin command -v "$__gs_shell" >/dev/null; then
      builtin eval "function $__gs_shell { __gs_nested $__gs_shell \"\$@\"; }" || :
    fi
  done
}

# The editor that `fc` is given: it fails, so that nothing runs, unless the edited text is admitted.
__gs_edit() {
  builtin eval "$__gs_editor \"\$1\"" && { __gs_admit 0 "$(<"$1")"; } 2>/dev/null
}
