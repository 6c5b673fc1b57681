# shellcheck shell=sh disable=SC2154 # `install` sets the _groundstop_ variables above this.

# Gives BASH_ENV and ZDOTDIR back to the user, so that nested shells start as they would without the guard.
_groundstop_leave() {
    _groundstop_inherited=$_groundstop_state/inherited/${CODEX_SESSION_ID-}.sh
    # shellcheck source=/dev/null
    if [ -r "$_groundstop_inherited" ]; then . "$_groundstop_inherited"; fi
    _groundstop_configured
    if [ "${BASH_ENV-}" = "$_groundstop_bash_env" ]; then
        if [ -n "${_groundstop_BASH_ENV-}" ]; then BASH_ENV=$_groundstop_BASH_ENV; else unset BASH_ENV; fi
    fi
    if [ "${ZDOTDIR-}" = "$_groundstop_folder" ]; then
        if [ -n "${_groundstop_ZDOTDIR-}" ]; then ZDOTDIR=$_groundstop_ZDOTDIR; else unset ZDOTDIR; fi
    fi
}

# Replaces this shell with the shim, or ends it.
_groundstop_become_shim() {
    export GROUNDSTOP_STATE_DIR="$_groundstop_state" GROUNDSTOP_CONFIG_DIR="$_groundstop_config"
    export GROUNDSTOP_ROUTE="$_groundstop_folder"
    if [ -x "$_groundstop_shim" ]; then exec "$_groundstop_shim" "$@"; fi
    printf '%s\n' "groundstop: BLOCKED, NOT_RUN (executed: false)" \
        "The shim cannot be started: $_groundstop_shim" "Ask the user to run: groundstop doctor" >&2
    exit 126
}

# Whether this shell is part of a tool call that has been through the route already.
_groundstop_is_within_call() {
    case ${GROUNDSTOP_CALL-} in *" ${CODEX_TOOL_CALL_ID-}") return 0 ;; esac
    return 1
}

# Hands a tool call to the shim. Takes the command's text, its shell, and that shell's options.
_groundstop_route_call() {
    _groundstop_text=$1 _groundstop_shell=$2
    shift 2
    _groundstop_leave
    if [ -t 0 ]; then _groundstop_watch_terminal; fi
    export GROUNDSTOP_CALL="$$ $CODEX_TOOL_CALL_ID"
    _groundstop_become_shim "--shell=$_groundstop_shell" "$@" -c "$_groundstop_text"
}

# What is typed into a terminal passes no hook, so each way of starting a shell there must lead to the shim.
_groundstop_watch_terminal() {
    export PROMPT_COMMAND="$_groundstop_prompt_command" ENV="$_groundstop_env" ZDOTDIR="$_groundstop_folder"
    # An rc file can undo those, so a shell that the command names is also found on PATH.
    case " $_groundstop_text " in
        *[!a-zA-Z0-9._-]bash[!a-zA-Z0-9._-]* | *[!a-zA-Z0-9._-]zsh[!a-zA-Z0-9._-]*) ;;
        *) return ;;
    esac
    _groundstop_rest=${_groundstop_text#exec }
    _groundstop_program=${_groundstop_rest%% *}
    case $_groundstop_program in
        /*/bash | /*/zsh)
            # shellcheck disable=SC3013 # Only bash and zsh come here.
            if [ "$_groundstop_program" -ef "$(command -v "${_groundstop_program##*/}")" ]; then
                _groundstop_text=${_groundstop_text%"$_groundstop_rest"}${_groundstop_rest#"${_groundstop_program%/*}/"}
            fi
            ;;
    esac
    PATH=$_groundstop_folder/bin:$PATH
}

_groundstop_leave_path() {
    case :$PATH in
        *":$_groundstop_folder/bin:"*) PATH=${PATH%%"$_groundstop_folder/bin:"*}${PATH#*"$_groundstop_folder/bin:"} ;;
    esac
}

# Replaces a shell that would read a terminal with the shim. Takes the shell and its arguments.
_groundstop_route_terminal() {
    _groundstop_shell=$1
    shift
    _groundstop_leave
    _groundstop_leave_path
    unset PROMPT_COMMAND
    _groundstop_become_shim "--shell=$_groundstop_shell" "$@"
}

# Codex wraps a command in a script that loads the user's environment and ends in `exec SHELL -c COMMAND`.
# Bash and zsh come back here by themselves, but sh reads no start-up file.
_groundstop_pass_wrapper() {
    # shellcheck disable=SC2016 # Expanded when the function runs. In sh, `exec` is no name for one.
    eval 'exec() {
        unset -f exec
        if [ $# = 3 ] && [ "${1##*/}" = sh ] && [ -n "${CODEX_TOOL_CALL_ID-}" ]; then
            _groundstop_route_call "$(printf "exec %q %q %q" "$@")" bash
        fi
        exec "$@"
    }'
}

_groundstop_forget() {
    unset -f _groundstop_configured _groundstop_leave _groundstop_become_shim _groundstop_is_within_call \
        _groundstop_route_call _groundstop_watch_terminal _groundstop_leave_path _groundstop_route_terminal \
        _groundstop_pass_wrapper _groundstop_forget
}
