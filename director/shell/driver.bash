# The shell behind a run. It follows block.bash, and local.bash or host.bash follows it.
#
# It holds the plan's variables and functions. For each request it takes in what has changed, and forks a
# subshell, which gives the block a process group of its own. It outlives Director for as long as that block
# does, keeps it to its timeout, and leaves its receipt. A plan may name a function `read` or set IFS, hence
# all the quoting and `builtin`.
#
# A request is ten digits of length and then that much ASCII, on descriptor 231. Besides what block.bash
# needs, it sets __d_output, __d_key (the receipt's) and __d_limit (whole seconds). The reply on 232 is
# byte 30 and `<nonce>X<exit code>`, with a `!` if the block was stopped. These numbers are high to stay out of its way.
#
# A request that sets __d_question, and perhaps its folder __d_in, is a lone `test`, which the driver answers itself.
#
# Signals: USR2 interrupts the block, TERM terminates it, VTALRM kills it, and USR1 says that Director has gone.

# A receipt that is absent proves something only if the machine hasn't restarted, since none is synced.
read -r __d_boot </proc/sys/kernel/random/boot_id ||
  __d_boot=$(PATH=$PATH:/usr/sbin:/sbin; sysctl -n kern.bootsessionuuid || sysctl -n kern.boottime)

__d_pause='PATH=$__d_path builtin command sleep 0.05 || PATH=$__d_path builtin command sleep 1'

# Run by a second process once Director has gone. Only the driver reads its output, so it ends with the driver.
# It lets a short block end first, for the reason given at __d_attend.
__d_alert='builtin printf "%10s" "" && sleep 0.2
while builtin printf "%10s" "" && builtin kill -USR1 $$; do sleep 0.2; done'

# Signal 0 would also find zombies, and miss the processes of root.
__d_any_left='if __d_left=$(PATH=$__d_path builtin command ps -A -o pgid= -o stat=); then
  __d_member="[ $__d_newline]$__d_group +[^Z ]"; [[ " $__d_left" =~ $__d_member ]]
else builtin kill -0 -- "-$__d_group"; fi'

# What a block put in the background ignores SIGINT, and may have traps of its own to run. What it started
# with sudo can be killed only with sudo.
__d_stop='__d_stopped=! __d_until=$((SECONDS + 5))
[[ ! $__d_limit ]] || ((SECONDS < __d_began + __d_limit - 1)) || [[ $__d_ask != TERM ]] || __d_late=T
builtin kill "-$__d_ask" -- "-$__d_group"
__d_patient="[[ \$__d_ask != KILL ]] && ((SECONDS <= __d_until))"
while builtin kill -0 "$__d_group" && builtin eval "$__d_patient"; do builtin eval "$__d_pause"; done
builtin kill -TERM -- "-$__d_group"
while builtin eval "$__d_patient" && builtin eval "$__d_any_left"; do builtin eval "$__d_pause"; done
if builtin kill -KILL -- "-$__d_group"; builtin eval "$__d_any_left" && builtin eval "$__d_pause; $__d_any_left"; then
  PATH=$__d_path builtin command sudo -n kill -KILL -- "-$__d_group"
fi'

# bash drops a job's exit code if a trapped signal interrupts `wait` just as the job ends, and would then wait
# for it for ever. That shows as a running job with no process, and its outcome is unknown.
__d_attend='[[ ! $__d_alone || ! $__d_lock ]] || builtin echo "$__d_group alone $__d_life" >"$__d_lock"
while [[ ! $__d_ask ]] && builtin kill -0 "$__d_group"; do
  if [[ $__d_limit ]] && ((SECONDS > __d_began + __d_limit)); then __d_ask=TERM; else builtin eval "$__d_pause"; fi
done
[[ ! $__d_ask || $__d_stopped ]] || builtin eval "$__d_stop"
if ! builtin kill -0 "$__d_group" && [[ $(builtin jobs -r) ]]; then builtin disown -a; __d_dropped=1; fi'

# A failure that raised the flag gives the exit code, unless the block chose one. bash's own are 1 and 127.
__d_blocks=0
__d_flagged='case $__d_code in 0 | 1 | 127) IFS= TMOUT= builtin read -r __d_code <"$__d_flag" || __d_code=1 ;; esac'

# A test can hang on a dead mount, where no trap would run. So meanwhile USR1 ends the driver.
__d_question= __d_in= __d_on_alone='__d_woken=1 __d_alone=1'
__d_answer='builtin trap - USR1; __d_code=2;
if [[ ! $__d_in ]] || builtin cd -- "$__d_in"; then
  builtin eval "$__d_question"; __d_code=$?; [[ ! $__d_in ]] || builtin cd -- "$OLDPWD";
fi;
__d_question= __d_in=; builtin trap "$__d_on_alone" USR1;
builtin printf "\036%sX%s\n" "$__d_nonce" "$__d_code" >&232 || builtin break'

# If the start can't be noted, the file goes: it would say that this block never began.
# Only the lock's first line is read, so it is overwritten: truncating would have ext4 flush it for each block.
# On bash 3.2 no signal interrupts `builtin wait`. It also returns for a block that is only suspended.
__d_loop='builtin trap : PIPE HUP;
builtin trap "$__d_on_alone" USR1; builtin trap "__d_woken=1 __d_ask=INT" USR2;
builtin trap "__d_woken=1 __d_ask=TERM" TERM; builtin trap "__d_woken=1 __d_ask=KILL" VTALRM;
builtin eval "__d_first=\$LINENO"; [[ $__d_first != 0 ]] || __d_pad=$__d_newline;
[[ ! $__d_receipts ]] || builtin printf "\0B%s" "$__d_boot" >>"$__d_receipts";
builtin set -m;
while IFS= TMOUT= builtin read -r -u 231 "$__d_exactly" 10 __d_size && [[ $__d_size = [0-9]*[0-9] ]] &&
  __d_size=$((10#$__d_size)) && IFS= TMOUT= builtin read -r -u 231 "$__d_exactly" "$__d_size" __d_request &&
  [[ ${#__d_request} = "$__d_size" ]]; do
  __d_ask= __d_stopped= __d_dropped= __d_late= __d_began=$SECONDS; builtin eval "$__d_request"; __d_request=;
  if [[ $__d_question ]]; then '$__d_answer'; builtin continue; fi;
  __d_flag=$__d_output.$((++__d_blocks));
  [[ ! $__d_key ]] || builtin printf "\0K%s" "$__d_key" >>"$__d_receipts" ||
    PATH=$__d_path builtin command rm -f "$__d_receipts";
  (builtin set +m; exec >"$__d_output" 2>&1 || builtin exit 126; __d_code=$__d_pad$__d_code; '$__d_block'
    ) </dev/null 231<&- 232>&- &
  __d_group=$!;
  if [[ $__d_lock ]]; then builtin echo "$__d_group - $__d_life" 1<>"$__d_lock";
  else builtin printf "\0P%s\0." "$__d_group" >&233; fi;
  while [[ ! $__d_ask$__d_alone ]] || builtin eval "$__d_attend";
    __d_woken=; builtin command wait "$__d_group"; __d_code=$?;
    [[ $__d_woken ]] || { ((__d_code > 128)) && builtin kill -0 "$__d_group" && builtin eval "$__d_pause"; }; do :; done;
  [[ ! -s $__d_flag || $__d_stopped ]] || builtin eval "$__d_flagged";
  [[ $__d_code$__d_stopped != 0! && ! $__d_dropped ]] || __d_code=143;
  [[ ! $__d_key || $__d_dropped$__d_stopped = 1 ]] || builtin printf "\0X%s%s\0." "$__d_code" "$__d_late" >>"$__d_receipts";
  [[ ! $__d_alone ]] && builtin printf "\036%sX%s%s\n" "$__d_nonce" "$__d_code" "$__d_stopped" >&232 || builtin break;
done;
[[ ! $__d_lock || ! -e $__d_lock ]] || : >"$__d_lock"'
__d_loop=${__d_loop//$__d_newline/ }
