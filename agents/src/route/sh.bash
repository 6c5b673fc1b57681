# shellcheck shell=bash disable=SC2154 # The _groundstop_ variables are set above this.

# Under a contract this stands in for sh, which reads no start-up file, and so would never come to the shim.
if [[ ${CODEX_TOOL_CALL_ID-} && ${2-} != __CODEX_SNAPSHOT_* ]] && ! _groundstop_is_within_call; then
    _groundstop_route_call "exec sh$(printf ' %q' "$@")" "$BASH"
fi
exec -a "$0" "$_groundstop_folder/sh" "$@"
