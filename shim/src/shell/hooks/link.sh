# shellcheck shell=bash disable=SC2154
# The shell's end of the link to the shim (link.rs), for bash and zsh alike. It uses builtins only.
# The shim sets __gs_mark, __gs_shim_pid, __gs_request_fd and __gs_reply_fd before this.

__gs_serial=0 __gs_requests=/dev/fd/$__gs_request_fd __gs_replies=/dev/fd/$__gs_reply_fd
# Where the shim's own descriptors can be opened, commands need not inherit ours.
if [[ /proc/$__gs_shim_pid/fd/$__gs_request_fd -ef $__gs_requests && -w /proc/$__gs_shim_pid/fd/$__gs_request_fd ]]; then
  __gs_requests=/proc/$__gs_shim_pid/fd/$__gs_request_fd __gs_replies=/proc/$__gs_shim_pid/fd/$__gs_reply_fd
  exec {__gs_request_fd}>&- {__gs_reply_fd}<&-
fi

__gs_return() { return "$1"; }

__gs_send() { builtin printf '%s\0' "<$__gs_mark" "$@" ">$__gs_mark" >"$__gs_requests"; }

# __gs_check STATUS TEXT [ARG]...: answers the shim's questions until it decides.
# Returns 0 to run, with any code in __gs_code; 1 if refused; 2 if the shim cannot be reached.
__gs_check() {
  local __gs_here=${PWD-} __gs_for __gs_verb __gs_word
  [[ $__gs_here == /* && $__gs_here -ef . ]] || __gs_here=$(builtin command -p env pwd -P) || __gs_here=
  __gs_serial=$((__gs_serial + 1))
  __gs_request "$__gs_serial" "$__gs_here" "$@" || return 2
  while IFS=' ' builtin read -r __gs_for __gs_verb __gs_word <"$__gs_replies"; do
    # Ctrl-C can leave replies to an earlier request behind.
    [[ $__gs_for == "$__gs_mark.$__gs_serial" ]] || continue
    builtin printf -v __gs_word %b "$__gs_word"
    case $__gs_verb in
    (run) __gs_code=$__gs_word && return 0 ;;
    (refuse) return 1 ;;
    (ask)
      IFS=' ' builtin read -r __gs_word </dev/tty || __gs_word=
      __gs_send answer "$__gs_word" || return 2
      ;;
    (*) "__gs_tell_$__gs_verb" "$__gs_word" || return 2 ;;
    esac
  done
  return 2
}

# Leaves no trace in a shell that needs no further check.
__gs_unload() {
  [[ $__gs_requests == /proc/* ]] || exec {__gs_request_fd}>&- {__gs_reply_fd}<&-
  builtin unset -f __gs_return __gs_send __gs_check __gs_request __gs_unload \
    __gs_tell_variable __gs_tell_function __gs_tell_alias
  builtin unset __gs_mark __gs_shim_pid __gs_request_fd __gs_reply_fd __gs_requests __gs_replies __gs_serial __gs_code
}
