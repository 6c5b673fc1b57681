# shellcheck shell=bash disable=SC2154
# Runs a script that the shim reads and checks one command at a time (stream.rs).

__gs_status=0 __gs_last_word='' __gs_pipe=0 __gs_finished=1

# __gs_next STATUS [ARG]...: puts what is to run next in __gs_code.
__gs_next() {
  if [[ -z $__gs_finished ]]; then
    __gs_note "$1" '' "$1"
    # Only a syntax error or the end of input cuts a command short in bash, and either ends the script.
    [[ -n ${ZSH_VERSION-} ]] || { __gs_code="builtin exit $1" && return; }
  fi
  builtin shift
  __gs_finished=
  __gs_check "$__gs_status" "$__gs_pipe" "$@" || __gs_code='builtin exit 126'
  # Under `set -a`, a long command would overflow the environment.
  builtin declare -g +x __gs_code
}

# __gs_note STATUS LAST_WORD PIPE_STATUS...: keeps what the next command may ask about this one.
__gs_note() {
  __gs_status=$1 __gs_last_word=$2 __gs_finished=1
  builtin shift 2
  builtin printf -v __gs_pipe '%s ' "$@"
}
