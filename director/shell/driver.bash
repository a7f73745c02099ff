# The shell behind a run; driver.py has the protocol. It must work on bash 3.2.
#
# This process holds the plan's lock and forks one subshell a block, which gives the block a process
# group of its own. Each subshell is forked before its block is known, while Director is still busy
# with the last one. It reads the block and the variables so far, runs it, and sends its state back.
#
# Descriptors: 230 the lock, 231 requests, 232 pids and exit codes, 233 state. They are this high to
# stay out of a block's way. Every name here starts with __d_, so that Director can tell them apart.
eval "exec 230<&$1 231<&$2 232>&$3 233>&$4 $1<&- $2<&- $3>&- $4>&-"
__d_terminal=$5 __d_unlock=
for __d_lock in "${@:6}"; do __d_unlock="$__d_unlock $__d_lock<&-"; done

# DIRECTOR_BASH_VERSION=32 takes the older path on any bash, which is how Linux tests it.
if [ "${DIRECTOR_BASH_VERSION:-${BASH_VERSINFO[0]}${BASH_VERSINFO[1]}}" -ge 41 ]; then
  __d_exactly=-N
  __d_dump='builtin declare -p'
  __d_clean=1
else
  # Here `read` has no -N, there is no BASHOPTS, and `declare -p` gives attributes only for named variables.
  __d_exactly=-n
  __d_newline=$'\n'
  __d_dump='__d_names=$(builtin compgen -v)
    builtin eval "builtin declare -p ${__d_names//$__d_newline/ }"; builtin shopt -p'
  # It also exits 0 after an error under `set -u`, so an exit 0 counts only when the block meant it.
  # In an EXIT trap a bare `exit` keeps the status that the block ended with.
  __d_clean=
  exit() { __d_clean=$?; builtin exit "${1-${__d_status-$__d_clean}}"; }
fi

# Held as text, not as functions, so that `declare -f` has little to print.
__d_send='{
  builtin printf "\0S%s\0" "$__d_options"; builtin umask; builtin pwd -L || :
  builtin printf "\0"; builtin eval "$__d_dump"
  builtin printf "\0"; builtin declare -f
  builtin printf "\0E"
} >&233 2>/dev/null'

__d_finish='{ __d_status=$? __d_options=$SHELLOPTS; builtin set +euxv; builtin trap - DEBUG ERR; } 2>/dev/null
[ "$__d_status$__d_clean" != 0 ] || __d_status=1
builtin eval "$__d_send"
if [ -n "$__d_on_exit" ]; then
  (builtin exit "$__d_status"); builtin eval "$__d_on_exit"
  builtin eval "$__d_send"
fi
builtin exit "$__d_status"'

# The block's own EXIT trap is run by ours. A RETURN trap is set late, or this wrapper would trip it.
__d_trap='builtin trap "$@" || return
[ "${1-}" != -- ] || shift
[ $# -gt 1 ] || set -- - "$@"
case $1 in -p | -l) return 0 ;; esac
local __d_signal
for __d_signal in "${@:2}"; do
  case $__d_signal in
    0 | [Ee][Xx][Ii][Tt] | SIGEXIT)
      [ "$BASH_SUBSHELL" = "$__d_depth" ] || continue
      if [ "$1" = - ]; then __d_on_exit=; else __d_on_exit=$1; fi
      builtin trap "$__d_finish" EXIT ;;
    RETURN)
      builtin printf -v __d_signal "builtin trap -- %q RETURN" "$1"
      builtin trap "$__d_signal" RETURN ;;
  esac
done'
trap() { builtin eval "$__d_trap"; }

__d_block='eval "exec 230<&- 232>&- $__d_unlock";
  __d_depth=$BASH_SUBSHELL __d_on_exit=;
  read -r $__d_exactly 10 __d_size <&231 &&
    read -r $__d_exactly $((10#$__d_size)) __d_request <&231 || builtin exit;
  exec 231<&-;
  eval "unset __d_size __d_request; $__d_request"'

if [ -n "$__d_terminal" ]; then
  # Opening the terminal makes it ours. Ignoring HUP lets what the block put in the background outlive us.
  exec <>"$__d_terminal" >&0 2>&0
  builtin trap '' HUP
  builtin trap : INT TERM
  __d_main='echo "P$$" >&232; (eval "$__d_block"); echo "X$?" >&232'
else
  # Once Director has gone, writing to it fails and the loop ends, but only after the running block has.
  builtin trap : PIPE
  __d_main='set -m; while :; do
    (set +m; eval "$__d_block") </dev/null &
    echo "P$!" >&232; wait $!; echo "X$?" >&232 || builtin exit;
  done'
fi

# The caller evaluates __d_main. With all of it on line 1, bash's errors give line numbers within the block.
__d_main=${__d_main//$'\n'/ } __d_block=${__d_block//$'\n'/ }
