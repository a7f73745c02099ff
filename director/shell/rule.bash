# The rule that a command which fails, fails its block. rewrite.py puts calls of these into a block's text.
#
# They fail by returning a code, and `set -e` does the rest. A SITE is a command's name in failure.py's notes.
#   __d_on      $$ while the rule holds; empty after `set +e`, and in a function whose failure is handled
#   __d_strict  set in a check, where the answer to the last question is the verdict
#   __d_inside  set in a substitution and before a `|`, where a question may answer no; `keep` passes that on
#   __d_loose   set after `set +o pipefail`
#   __d_flag    a file for the code of a failure in a process that nobody waits for. The driver reads it last.
__d_on= __d_strict= __d_inside= __d_loose= __d_lent= __d_flag= __d_broke= __d_ok=('')

# In a subshell, which alone dies of the closed pipe if Director has gone.
__d_note() { (builtin printf '\0M%s\037%s\037%s\037%s\037%s\0.' "$1" "$2" "${3-}" "${4-}" "${5-}" >&233) || :; }
__d_is() { builtin return "$1"; }

# The ERR trap, which sees the failures that `set -e` sees. Inside a function it also gives the outermost call.
__d_blame() {
  local __d_call=$((${#FUNCNAME[@]} - 1))
  [[ $- != *e* ]] || __d_note "$1" "" "$2" "${FUNCNAME[1]+${BASH_LINENO[__d_call]}}" "${3:0:300}"
  builtin return "$1"
}
__d_erred='{ __d_blame "$?" "$LINENO" "$BASH_COMMAND" && :; } 2>/dev/null'
# errtrace is only lent: it must not carry to a block with an ERR trap of its own.
__d_watch='[[ $- = *E* ]] || __d_lent=errtrace; builtin set -E; __d_on_error=$__d_erred
builtin trap "$__d_erred" ERR'
# For bash 3.2, around a pipeline. __d_pin is the DEBUG trap that keeps inputs as they were given.
__d_on_error= __d_pin=
__d_untrap='builtin trap - ERR; [[ ! $__d_pin ]] || builtin trap - DEBUG'
__d_retrap='[[ ! $__d_pin ]] || builtin trap "$__d_pin" DEBUG
[[ ! $__d_on_error || (${FUNCNAME-} && $- != *E*) ]] || builtin trap "$__d_on_error" ERR'

# __d_raise CODE SITE. If the flag can't be written, the block is stopped at once.
__d_raise() {
  __d_note "$1" "$2"
  [[ -s $__d_flag ]] || (builtin umask 022; builtin echo "$1" >|"$__d_flag") || builtin kill -TERM 0
}
# An empty value stops a block with exit 2, since 1 would be a probe's "absent".
__d_empty() { __d_raise 2 "$1"; }
# __d_filled STATUS SITE ends a `$(…)` beside a `/`, whose output is in __d_value.
__d_filled() {
  builtin printf %s "$__d_value"
  [[ $1 != 0 || $__d_value || ! $__d_on ]] || { __d_empty "$2"; builtin return 2; }
  builtin return "$1"
}
__d_fed() {
  [[ $__d_on && -s $__d_flag ]] || builtin return 0
  IFS= TMOUT= builtin read -r __d_broke <"$__d_flag" || __d_broke=1
  builtin return "$__d_broke"
}

# __d_enter STATUS [INSIDE] begins a substitution, or a part of a pipeline that is more than one program.
__d_enter() {
  [[ ! $__d_on ]] || builtin set -e
  [[ $__d_version -ge 41 ]] || builtin eval "$__d_retrap"
  __d_inside=${2-$__d_inside}
  builtin return "$1"
}

# A pipeline runs between these two with `set -e` off, so that the first failure in it gives the exit code.
__d_hold() { __d_held=$-; builtin set +e; builtin return "$1"; }

# __d_judge MODE SITE COUNT SPEC… STATUS… leaves the pipeline's answer in __d_said.
# MODE has `m` if the answer may be no, `n` behind a `!`, `g` if a failure is raised and left to the `||`
# that gives up, and `s` for a `<(…)`. A SPEC has the exit codes that are answers, with the file that the
# question reads after a colon; or it is `relay`, or `whole` for a program that reads all before it prints.
__d_judge() {
  local __d_mode=$1 __d_site=$2 __d_count=$3 __d_at __d_spec __d_exit __d_cut= __d_answer __d_own=0 __d_pipefail=
  shift 3
  [[ :$SHELLOPTS: != *:pipefail:* || $__d_mode = *s* ]] || __d_pipefail=1
  __d_broke=
  for ((__d_at = __d_count; __d_at > 0; __d_at--)); do
    __d_spec=${!__d_at} __d_exit=$((__d_at + __d_count)) __d_answer=
    __d_exit=${!__d_exit}
    [[ $__d_spec != false ]] || __d_spec=1
    if [[ ,${__d_spec%%:*}, = *,$__d_exit,* ]] && [[ $__d_spec != *:* || -r ${__d_spec#*:} ]]; then __d_answer=1; fi
    if [[ $__d_at = "$__d_count" ]]; then
      __d_own=$__d_exit __d_said=$__d_exit
      if [[ $__d_mode != *n* ]]; then
        [[ $__d_exit = 0 || $__d_mode = *g* || ($__d_answer && ($__d_inside || $__d_mode = *m*)) ]] && continue
      elif [[ $__d_exit = 0 ]]; then
        __d_said=1
        [[ $__d_inside || $__d_mode = *[gm]* ]] || __d_broke="1 $__d_site.!"
        continue
      else
        __d_said=0
        [[ $__d_answer || ($__d_spec != [0-9]* && $__d_exit != 12[67]) ]] && continue
      fi
    elif [[ $__d_exit = 0 ]]; then
      __d_cut=; continue
    elif [[ $__d_cut || $__d_exit = 141 || $__d_spec = relay ]]; then
      if [[ $__d_spec = whole ]]; then __d_cut=; else __d_cut=1; fi
      continue
    elif [[ $__d_pipefail ]]; then
      [[ $__d_own != 0 ]] || __d_own=$__d_exit
      # Behind a `!` or as a guard, pipefail makes this answer the whole pipeline's.
      if [[ $__d_answer && $__d_mode = *n* ]]; then __d_said=0; [[ $__d_broke != *! ]] || __d_broke=; continue; fi
      if [[ $__d_answer && $__d_mode = *[gm]* ]]; then __d_said=$__d_exit; continue; fi
    elif [[ $__d_answer || ($__d_loose && $__d_mode != *s*) ]]; then
      continue
    fi
    __d_broke="$__d_exit $__d_site.$__d_at"
  done
  [[ $__d_held != *e* ]] || builtin set -e
  if [[ ! $__d_on ]]; then
    __d_broke= __d_said=$__d_own
    [[ $__d_mode != *n* ]] || __d_said=$((!__d_own))
    builtin return 0
  fi
  if [[ -s $__d_flag ]]; then
    __d_fed || :
  elif [[ $__d_broke ]]; then
    __d_site=${__d_broke#* } __d_broke=${__d_broke% *}
    if [[ $__d_mode = *g* ]]; then __d_raise "$__d_broke" "$__d_site"; else __d_note "$__d_broke" "$__d_site"; fi
  fi
  __d_said=${__d_broke:-$__d_said}
  builtin return "${__d_broke:-0}"
}

# __d_no STATUS is the status of a statement that ended at a question.
__d_no() {
  [[ $__d_on && ! $__d_broke && ($__d_inside = 1 || ! $__d_inside$__d_strict) ]] || builtin return "$1"
}
