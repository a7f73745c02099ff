# What surrounds every block, wherever it runs. It follows rule.bash. Like all the scripts here, it must work on bash 3.2.
#
# A request sets these, and a subshell then evaluates $__d_block:
#   __d_setup  commands that choose its folder and options    __d_code  the block
#   __d_dump   commands that print what it may have changed   __d_keep  commands that fill its receipt
# With no __d_dump the block can change nothing, and sends no report.
#
# Reports go to descriptor 233, as fields that each begin with a NUL and a letter; state.py reads them.
# Every name starts with __d_, so that Director can tell it from a plan's. Most code is held as text, not
# as functions: a block must run outside any function, and `declare -f` should have little to print.
__d_newline=$'\n' __d_path=$PATH

# DIRECTOR_BASH_VERSION=32 takes the older path on any bash, which is how Linux tests it.
__d_version=${DIRECTOR_BASH_VERSION:-${BASH_VERSINFO[0]}${BASH_VERSINFO[1]}}
if [ "$__d_version" -ge 41 ]; then
  __d_exactly=-N __d_clean=1
  __d_variables='builtin declare -p'
  __d_shopts='builtin printf "\0H%s" "$BASHOPTS"'
else
  # Here `read` has no -N, and there is no BASHOPTS. `declare -p` gives attributes only for the variables
  # that it is asked for, and only `export -p` knows of one that has no value.
  __d_exactly=-n
  __d_variables='builtin export -p; __d_names=$(builtin compgen -v)
    builtin eval "builtin declare -p ${__d_names//$__d_newline/ }"'
  __d_shopts='builtin printf "\0H"; builtin shopt -ps'
  # It also exits 0 after an error under `set -u`, so an exit 0 counts only when the block meant it.
  # In an EXIT trap a bare `exit` keeps the status that the block ended with.
  __d_clean=
  exit() { __d_clean=$?; builtin exit "${1-${__d_status-$__d_clean}}"; }
fi
__d_functions='builtin printf "\0N"; builtin declare -F; builtin printf "\0D"; builtin declare -f'
__d_settings='builtin printf "\0U"; builtin umask; builtin eval "$__d_shopts"'
__d_everything='builtin eval "$__d_variables; $__d_functions; $__d_settings"'

__d_send='{ builtin printf "\0S%s\0F%s\0V" "$__d_options" "$PWD"; builtin eval "$__d_dump"
  builtin printf "\0E"; } >&233 2>/dev/null'
__d_baseline='__d_options=$SHELLOPTS$__d_loose; builtin trap : PIPE; builtin eval "$__d_send"
  builtin printf "\0B" >&233 2>/dev/null; builtin trap - PIPE'

# With Director gone the report can't be sent. That must cost neither the exit code nor the block's own trap.
__d_finish='{ __d_status=$? __d_options=${SHELLOPTS/$__d_lent}$__d_loose __d_on=; builtin set +aeuxv; builtin trap - DEBUG ERR; } 2>/dev/null
[[ $__d_status$__d_clean != 0 ]] || __d_status=1
builtin trap : PIPE
builtin eval "$__d_keep$__d_send"
if [[ $__d_on_exit ]]; then
  (builtin exit "$__d_status"); builtin eval "$__d_on_exit"
  builtin eval "$__d_keep$__d_send"
fi
builtin exit "$__d_status"'

# The block's own EXIT and ERR traps are run by ours. A RETURN trap is set late, or this wrapper would trip it.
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
    ERR)
      __d_on_error=
      [ "${1:--}" = - ] || { __d_on_error="$__d_erred; $1"; builtin trap "$__d_on_error" ERR; } ;;
    RETURN)
      builtin printf -v __d_signal "builtin trap -- %q RETURN" "$1"
      builtin trap "$__d_signal" RETURN ;;
  esac
done'
trap() { builtin eval "$__d_trap"; }

# __d_record NAME…: add each variable to the receipt, unless its value has a secret in it.
__d_record() {
  local __d_name __d_secret
  for __d_name; do
    [[ ${!__d_name+set} && ! ${!__d_name} =~ $__d_shapes ]] || continue
    for __d_secret in "${__d_secrets[@]}"; do
      [[ ${#__d_secret} = 0 || ${!__d_name} != *"$__d_secret"* ]] || continue 2
    done
    builtin printf '\0V%s=%s\0.' "$__d_name" "${!__d_name}"
  done
}

# Whatever evaluates this is all on line 1, so that bash's errors give line numbers within the block.
__d_block='__d_depth=$BASH_SUBSHELL __d_on_exit=; builtin eval "$__d_setup";'
__d_block+=' [[ ! $__d_dump ]] || builtin trap "$__d_finish" EXIT;'
__d_block+=' builtin set -e; builtin eval "$__d_code"; { __d_clean=1; } 2>/dev/null'
