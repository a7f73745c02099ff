# Prints `+` if others can read the file and `-` if not, then its text.
[ -e "$director_path" ] || exit 3
[ -f "$director_path" ] || exit 5
if [ -n "$(find -H "$director_path" -prune -perm -004)" ]; then printf +; else printf -; fi
cat "$director_path" || exit 1
[ -z "$director_mode" ] || [ -n "$(find -H "$director_path" -prune -perm "$director_mode")" ] || exit 4
