# Gives the file $director_text, or the text of the backup $director_source.
#
# $director_backup and $director_first name copies to make of the old text; the second only if it is lacking
# or stale. They are never beside the file, where a server would load them. After a NUL, it prints where.
director_hops=0
while [ -L "$director_path" ] && [ $((director_hops += 1)) -lt 40 ]; do
  director_link=$(readlink "$director_path")
  case $director_link in /*) director_path=$director_link ;; *) director_path=$(dirname "$director_path")/$director_link ;; esac
done
if [ "$director_sudo" ]; then director_backups=~root; XDG_DATA_HOME=; else director_backups=$HOME; fi
case $OSTYPE in
  darwin*) director_backups="$director_backups/Library/Application Support/director/backups" ;;
  *) director_backups=${XDG_DATA_HOME:-$director_backups/.local/share}/director/backups ;;
esac
[ -z "$director_source" ] || [ -f "$director_backups/$director_source" ] || exit 3

director_folder=$(dirname "$director_path")
director_had=$director_folder
while [ ! -e "$director_had" ]; do director_had=$(dirname "$director_had"); done
director_new=$director_folder/.director.$RANDOM$RANDOM.${director_path##*/}
director_fail() {
  rm -f "$director_new"
  while [ "$director_folder" != "$director_had" ] && rmdir "$director_folder" 2>/dev/null; do
    director_folder=$(dirname "$director_folder")
  done
  exit "$1"
}
trap 'director_fail 143' INT TERM
mkdir -p "$director_folder" || director_fail 1
# A file can be mounted into a folder that is read-only.
if [ -w "$director_path" ] && [ ! -w "$director_folder" ]; then
  director_new=$(mktemp) || exit 1
  director_in_place=1
else
  director_in_place=
fi

director_umask=$(umask)
[ -z "$director_mode" ] || umask 077
if [ "$director_source" ]; then
  cp -p "$director_backups/$director_source" "$director_new" || director_fail 1
else
  # The copy keeps the owner and the mode.
  [ ! -e "$director_path" ] || cp -p "$director_path" "$director_new" || director_fail 1
  director_locked=
  { : >>"$director_new"; } 2>/dev/null || { director_locked=1; chmod u+w "$director_new" 2>/dev/null; }
  [ -z "$director_mode" ] || chmod 600 "$director_new" || director_fail 1
  printf %s "$director_text" >"$director_new" || director_fail 1
  [ -z "$director_locked" ] || chmod u-w "$director_new"
  [ -z "$director_mode" ] || chmod "$director_mode" "$director_new" || director_fail 1
fi
[ -z "$director_validate" ] || (umask "$director_umask"; eval "$director_validate") || director_fail 6

if [ "$director_backup$director_first" ]; then
  (umask 077; mkdir -p "$director_backups") || director_fail 1
  [ -z "$director_stale" ] || [ -z "$director_first" ] || rm -f "$director_backups/$director_first"
  for director_copy in "$director_backup" "$director_first"; do
    [ -e "$director_backups/$director_copy" ] || cp -p "$director_path" "$director_backups/$director_copy" || director_fail 1
  done
fi
# A bind-mounted file can't be replaced, only written.
if [ "$director_in_place" ] || ! mv -f "$director_new" "$director_path" 2>/dev/null; then
  cat "$director_new" >"$director_path" || director_fail 1
  [ -z "$director_mode" ] || chmod "$director_mode" "$director_path" || director_fail 1
  rm -f "$director_new"
fi
[ -z "$director_backup" ] || printf '\0%s' "$director_backups/$director_backup"
