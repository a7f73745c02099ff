# The driver on a host. ssh.py sends it on standard input, after setting __d_nonce, __d_name and __d_lease.
#
# Input: lines of `B <size>` and then a request, `K <signal>`, `H` for a heartbeat, `C` and `N` for output
#   that something in the background still holds, and `Q <receipts to delete>`.
# Output: a block's output, and then `<nonce>E`.
# Errors: reports as in block.bash, and between them lines of `<nonce><letter><text>`.
#
# A byte 30 comes before each nonce.
#
# Two more processes serve the driver: a listener, which waits for nothing but input, and a relay for output.
exec 232>&2 233>&2 2>/dev/null 234>&1 >/dev/null 235<&0 </dev/null
set +eu
# A host may export functions under the names of commands, such as an `rm` that asks first.
unset -f cat cd echo eval exec kill mkdir mkfifo printf read rm rmdir set sleep umask wait
# A container that restarts keeps its boot id and uses the same pids again, so a lock also says when pid 1 began.
read -r -a __d_life </proc/1/stat && __d_life=$__d_boot.${__d_life[21]} || __d_life=$__d_boot
__d_say() { builtin printf '\036%s%s\n' "$__d_nonce" "$1" >&232; }
__d_folder=$HOME/.director-runs
__d_stem=$__d_folder/$__d_name
__d_lock=$__d_stem.$$.lock __d_fifo=$__d_stem.$$.output __d_receipts=$__d_stem.$__d_nonce.receipts

# Reports the state of a run that holds the lock, and clears away what dead ones left.
__d_holder() {
  local lock pid group state boot
  for lock in "$__d_stem".*.lock; do
    pid=${lock%.lock}; pid=${pid##*.}
    [ "$pid" != $$ ] && [ -e "$lock" ] || continue
    read -r group state boot <"$lock"
    if [[ $__d_life. = "${boot:-$__d_boot}".* ]]; then
      if kill -0 "$pid"; then __d_say "W$state $pid"; return; fi
      if [ -n "$group" ] && kill -0 "$group"; then __d_say "Walone $group"; return; fi
    fi
    rm -f "$lock" "$__d_stem.$pid".output*
  done
  return 2
}

# Announce, then look: two runs may both step back, but can never both start.
__d_umask=$(umask); umask 077
while :; do
  for _ in 1 2 3; do mkdir -p "$__d_folder" && echo "$$ - $__d_life" >"$__d_lock" && break; done ||
    { __d_say "Fit can't write to $__d_folder"; builtin exit; }
  __d_holder; __d_found=$?
  [ $__d_found != 2 ] || break
  rm -f "$__d_lock"
  [ $__d_found = 0 ] || builtin exit
  sleep 0.$((RANDOM % 4 + 2)) || sleep 1
done
for __d_file in "$__d_stem".*.receipts; do
  [ ! -e "$__d_file" ] || { printf '\0R%s' "${__d_file#"$__d_stem".}"; cat "$__d_file"; } >&233
done
: >"$__d_receipts"
[ -p "$__d_fifo"0 ] || mkfifo "$__d_fifo"0 || { rm -f "$__d_lock" "$__d_receipts"; __d_say "Fit can't make a FIFO in $__d_folder"; builtin exit; }
umask "$__d_umask"

# Most blocks print nothing, so `cat` starts only after a first byte. If the connection has gone, the relay
# goes on reading, or the block would die of a closed pipe.
__d_relay() {
  local byte
  exec >&234 232>&- 233>&- 234>&- 235<&-
  builtin trap : PIPE
  while exec <"$1"; do
    if LC_ALL=C IFS= read -r -d '' -n 1 byte; then
      if [ -n "$byte" ]; then printf %s "$byte"; else printf '\0'; fi
      cat || cat >/dev/null
    fi
    exec </dev/null
    printf '\036%sE' "$__d_nonce"
  done
}

# Give the FIFO to a reader that discards, and that ends with its last writer. Descriptor 3 is one of those.
__d_discard() {
  exec 3<>"$1" 4<"$1"
  cat <&4 >/dev/null 3>&- 4<&- 232>&- 233>&- 234>&- 235<&- &
  exec 4<&-
  kill -KILL -- "-$__d_relaying"
}

__d_listen() {
  local turn=0 order argument request limit group
  builtin trap : PIPE HUP
  set -m; (set +m; __d_relay "$__d_fifo$turn") & __d_relaying=$!; set +m
  __d_say "R$__d_fifo"
  while read -r -u 235 -t "$__d_lease" order argument; do
    case $order in
      # A short request has come in one packet with its order. With -t, each byte costs two system calls.
      B) if ((argument < 400)); then limit=; else limit=-t$__d_lease; fi
         [ -p "$__d_fifo$turn" ] && IFS= read -r -u 235 $limit "$__d_exactly" "$argument" request &&
           [ ${#request} = "$argument" ] && printf '%010d%s' "$argument" "$request" || break ;;
      K) kill "-$argument" $$ ;;
      H) kill -0 $$ && __d_say H || break ;;
      C) [ -p "$__d_fifo$turn" ] || break
         printf '\036%sC' "$__d_nonce" 1<>"$__d_fifo$turn" & ;;
      N) __d_discard "$__d_fifo$turn"; exec 3>&-; wait "$__d_relaying"
         printf '\036%sN' "$__d_nonce" >&234
         mkfifo -m 600 "$__d_fifo$((++turn))" || break
         set -m; (set +m; __d_relay "$__d_fifo$turn") & __d_relaying=$!; set +m ;;
      Q) kill -KILL -- "-$__d_relaying"; wait "$__d_relaying"
         set -- $argument
         rm -f "${@/#/$__d_stem.}" "$__d_fifo"* "$__d_lock"; rmdir "$__d_folder"
         __d_say Q; return ;;
    esac
  done

  # Director has gone. A block that is running finishes under the lock.
  __d_discard "$__d_fifo$turn"
  __d_say L &
  exec 232>&- 233>&- 234>&- 235<&-
  eval "$__d_alert"
  while read -r group _ <"$__d_lock" && [ "$group" != $$ ] && kill -0 "$group"; do sleep 1; done
  { read -r -d '' _ && read -r -d '' _; } <"$__d_receipts" || rm -f "$__d_receipts"
  rm -f "$__d_fifo"* "$__d_lock"; rmdir "$__d_folder"
}
exec 231< <(__d_listen) 234>&- 235<&-
unset -f __d_say __d_holder __d_relay __d_discard __d_listen
