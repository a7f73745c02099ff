# A bash of its own for one block, as root or on a terminal. It follows block.bash on standard input, and
# then comes the request. Standard error carries the reports, so sudo's own remarks stay out of the output.
#
# The driver's signals don't reach a process of root, or one in another session. So the block that starts
# this shell holds its input open, and the end of that input is the order to stop.
exec 233>&2 2>&1 231<&0 </dev/null
# sudo may have taken these from the host's /etc/environment.
unset TMOUT CDPATH
(
  builtin trap '' HUP INT QUIT TERM
  exec 233>&- >/dev/null 2>&1
  TMOUT= read -r _ <&231
  kill -TERM 0
  __d_until=$((SECONDS + 4))
  while kill -0 $$ && ((SECONDS < __d_until)); do sleep 0.1; done
  sleep 0.1; kill -KILL 0
) &
__d_watcher=$!
disown
exec 231<&-

__d_loop='builtin trap : HUP INT PIPE QUIT; builtin trap __d_stopped=1 TERM;
builtin eval "__d_first=\$LINENO"; [[ $__d_first != 0 ]] || __d_code=$__d_newline$__d_code;
exec 232>&2 2>/dev/null; (exec 2>&232 232>&-; '$__d_block'); __d_code=$?;
if [[ $__d_stopped ]]; then __d_code=143; else builtin kill -KILL "$__d_watcher"; fi;
builtin printf "\0Z%s\0" "$__d_code" >&233; builtin exit "$__d_code"'
__d_loop=${__d_loop//$__d_newline/ }
