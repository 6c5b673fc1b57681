# shellcheck shell=sh

# Stands on PATH under a shell's name, for one command that has a terminal.
_groundstop_reads_terminal() {
    [ -t 0 ] || return 1
    while [ $# -gt 0 ]; do
        case $1 in
            --rcfile | --init-file | [-+][oO]) if [ $# -gt 1 ]; then shift; fi ;;
            --help | --version) return 1 ;;
            --*) ;;
            -*c*) return 1 ;;
            -*s*) return 0 ;;
            [-+]*) ;;
            *) return 1 ;;
        esac
        shift
    done
}

_groundstop_leave_path
if _groundstop_reads_terminal "$@" && command -v "${0##*/}" >/dev/null; then
    _groundstop_route_terminal "${0##*/}" "$@"
fi
exec "${0##*/}" "$@"
