# Comes before read.bash and write.bash, which are `write=`. It gives $director_path its home folder.
case $director_path in
  "~" | "~/"*) director_path=$HOME${director_path#?} ;;
  "~"*)
    director_home=${director_path%%/*}
    case ${director_home#?} in *[!A-Za-z0-9._-]*) ;; *) eval "director_home=$director_home" ;; esac
    case $director_home in "~"*) echo "there is no user ${director_home#?}"; exit 1 ;; esac
    director_path=$director_home/${director_path#*/} ;;
  -*) director_path=./$director_path ;;
esac
