# The driver on this machine. Arguments: the receipts' file; descriptors for requests, replies, reports and
# a pipe that closes when Director goes; and the descriptors of the locks, which the driver alone keeps.
__d_receipts=$1 __d_private=
for __d_held in "${@:6}"; do __d_private+=" $__d_held<&-"; done
eval "exec 231<&$2 232>&$3 233>&$4 235<&$5 $2<&- $3>&- $4>&- $5<&-"
exec 234< <(eval "exec 231<&- 232>&- 233>&- $__d_private"; TMOUT= read -r _ <&235; eval "$__d_alert") 235<&-
# No block gets these. They are written into the loop, so that each subshell has less to read.
__d_loop="${__d_loop%%231<&-*}$__d_private 234<&- 231<&-${__d_loop#*231<&-}"
