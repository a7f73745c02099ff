# Run by the driver in place of a block that needs a bash of its own, which nested.bash describes.
# The request sets __d_script, __d_boot_command, __d_password, __d_sudo (if wanted) and __d_launcher.
# On a host's terminal that bash has been started by a second connection, and waits at the FIFOs of __d_bridge.
__d_refuse() {
  builtin printf '\0A%s\0.' "$1" >&233
  [[ ! $__d_key ]] || builtin printf '\0A' >>"$__d_receipts"
  builtin exit 126
}

# sudo is tried with nothing else on its input, which it would take for more guesses at the password.
__d_probe() { __d_why=$(builtin printf '%s\n' "$__d_password" | LC_ALL=C builtin command sudo "$@" "$BASH" -c : 2>&1); }
if [[ $__d_sudo ]]; then
  if __d_probe -n 2>/dev/null; then
    __d_launcher=(sudo -H -n "${__d_launcher[@]}") __d_password=
  elif [[ $__d_why = *password* || $__d_why = *authentication* ]]; then
    [[ $__d_password ]] || __d_refuse password
    if __d_probe -S -k -p '' 2>/dev/null; then
      __d_launcher=(sudo -H -S -k -p '' "${__d_launcher[@]}")
    elif [[ $__d_why = *[Tt]ry\ again* || $__d_why = *incorrect* ]]; then
      __d_refuse password
    else
      builtin printf '%s\n' "$__d_why"; __d_refuse other
    fi
  else
    builtin printf '%s\n' "${__d_why##*line [0-9]*[0-9]: }"; __d_refuse other
  fi
fi

# `sleep` holds the input open until the block ends or is signalled.
exec 231< <(exec 2>/dev/null 233>&-; [[ ! $__d_bridge ]] || exec >"$__d_bridge.in"
  builtin printf '%s\n\0%s\n__d_receipts=%q __d_flag=%q __d_secrets_to=%q\0' \
    "$__d_password" "$__d_script" "$__d_receipts" "$__d_flag" "$__d_secrets_to"
  PATH=$__d_path; exec sleep 2147483647)
__d_holder=$!
builtin trap : INT PIPE TERM
if [[ $__d_bridge ]]; then
  __d_code=137
  while IFS= TMOUT= builtin read -r -d '' __d_field; do
    [[ $__d_field != Z[0-9]* ]] || { __d_code=${__d_field#Z}; builtin break; }
    builtin printf '%s\0' "$__d_field" >&233 2>/dev/null
  done <"$__d_bridge.out"
  PATH=$__d_path builtin command rm -f "$__d_bridge.in" "$__d_bridge.out"
else
  builtin command "${__d_launcher[@]}" "$BASH" --noprofile --norc -c "$__d_boot_command" bash <&231 2>&233 231<&- 233>&-
  __d_code=$?
fi
builtin kill "$__d_holder" 2>/dev/null
builtin exit "$__d_code"
