"""Forty correct plans in everyday shell. Each starts in a folder of its own that holds GIVEN."""

from typing import NamedTuple

GIVEN = {
    "app.log": "09:00 INFO started\n09:01 WARN slow\n09:02 INFO ready\n",
    "users.csv": "name,role,quota\nada,admin,10\nbob,dev,5\ncy,dev,7\n",
    "app.json": '{"name": "shop", "port": 8080, "hosts": ["a", "b"], "debug": false}\n',
    "app.ini": "# settings\nport=80\n\nmode=slow\n",
    "src/one.txt": "one\n",
    "src/two words.txt": "two\n",
}


class Everyday(NamedTuple):
    observe: str
    action: str
    check: str
    undo: str
    expected: str = ""
    variables: str = ""


PLANS = {
    "count-of-nothing": Everyday(
        "test -f errors",
        "grep ERROR app.log | wc -l | tr -d ' ' >errors",
        "cat errors",
        "rm errors",
        "`0`",
    ),
    "grep-c-in-a-report": Everyday(
        "[ -s report ]",
        'errors=$(grep -c ERROR app.log)\necho "errors: $errors, warnings: $(grep -c WARN app.log)" >report',
        "grep -x 'errors: 0, warnings: 1' report",
        "rm -f report",
    ),
    "guards": Everyday(
        "[ -d cache ]",
        "[ -f stale.lock ] && rm stale.lock\nmkdir cache\n[ -f seed ] && cp seed cache/",
        "test -d cache && test ! -e stale.lock",
        "rmdir cache\n[ -f seed ] && rm seed",
    ),
    "random-name": Everyday(
        "test -s id",
        "LC_ALL=C tr -dc a-z0-9 </dev/urandom | head -c 12 >id",
        '[ "$(wc -c <id)" -eq 12 ]',
        "rm id",
    ),
    "yes-to-a-prompt": Everyday(
        "test -e agreed",
        "yes | sh -c 'read -r answer; echo \"$answer\" >agreed'",
        "grep -qx y agreed",
        "rm agreed",
    ),
    "python-cut-off": Everyday(
        "test -e first",
        "python3 -c 'for n in range(10**6): print(n)' 2>/dev/null | head -n 3 >first",
        "seq 200000 | grep -q '^2$'\ntail -n 1 first",
        "rm first",
        "`2`",
    ),
    "jq-edit": Everyday(
        "jq -e .workers app.json >/dev/null",
        "jq '.workers = 4' app.json >app.json.new && mv app.json.new app.json",
        "jq -r '\"\\(.name):\\(.workers)\"' app.json",
        "jq 'del(.workers)' app.json >app.json.new && mv app.json.new app.json",
        "`shop:4`",
    ),
    "jq-loop": Everyday(
        "test -d hosts",
        'mkdir hosts\nfor host in $(jq -r \'.hosts[]\' app.json); do\n  echo "$host" >"hosts/$host"\ndone\n'
        "jq -e .debug app.json >/dev/null && touch hosts/debug",
        "ls hosts | paste -s -d , -",
        "rm -r hosts",
        "`a,b`",
    ),
    "awk-sum": Everyday(
        "test -f total",
        "tail -n +2 users.csv | awk -F, '{ sum += $3 } END { print sum }' >total",
        "awk '$1 == 22 { found = 1 } END { exit !found }' total",
        "rm total",
    ),
    "awk-leaves-early": Everyday(
        "test -f seventh",
        "seq 500000 | awk 'NR == 7 { print; exit }' >seventh",
        'test "$(cat seventh)" = 7',
        "rm seventh",
    ),
    "here-document": Everyday(
        "test -f site.conf",
        'cat >site.conf <<END\nserver {\n  listen $PORT;\n  root $ROOT/html;\n  # $(basename "$ROOT")\n'
        "  try_files \\$uri \\$uri/ =404;\n}\nEND",
        "grep -F 'root /srv/shop/html;' site.conf\ngrep -F '$uri/' site.conf",
        "rm site.conf",
        variables="PORT=8080\nROOT=/srv/shop",
    ),
    "quoted-here-document": Everyday(
        "test -x run.sh",
        "cat <<'END' | sed 's/NAME/shop/' >run.sh\n#!/bin/sh\necho \"NAME $(false)$1/ok\"\nEND\n"
        "chmod +x run.sh",
        "./run.sh",
        "rm run.sh",
        "`shop /ok`",
    ),
    "read-a-paragraph": Everyday(
        "test -f motd",
        "read -r -d '' TEXT <<END\nWelcome\nto the shop\nEND\nprintf '%s\\n' \"$TEXT\" >motd",
        "grep -c . motd",
        "rm motd",
        "`2`",
    ),
    "exit-trap": Everyday(
        "test -f sorted.csv",
        'work=$(mktemp -d)\ntrap \'rm -rf "$work"\' EXIT\nsort users.csv >"$work/sorted"\n'
        'mv "$work/sorted" sorted.csv',
        "sort -c sorted.csv",
        "rm sorted.csv",
    ),
    "err-trap": Everyday(
        "test -d release",
        "trap 'rm -rf release' ERR\nmkdir release\ngrep -q ERROR app.log && touch release/dirty\n"
        "ls src | grep -v one | wc -l >release/count",
        "test -s release/count",
        "rm -r release",
    ),
    "cleanup-function": Everyday(
        "test -f done",
        'finish() {\n  local status=$?\n  [ -e scratch ] && rm scratch\n  echo "$status" | tee done\n}\n'
        "trap finish EXIT\ntouch scratch",
        "grep -x 0 done\n! test -e scratch",
        "rm done",
    ),
    "read-a-csv": Everyday(
        "test -d home",
        'while IFS=, read -r name role _; do\n  [ "$role" = dev ] || continue\n  mkdir -p "home/$name"\n'
        "done < <(tail -n +2 users.csv)",
        "diff <(ls home) <(printf '%s\\n' bob cy)",
        "rm -r home",
    ),
    "pipe-into-a-loop": Everyday(
        "test -f settings",
        "grep -v '^#' app.ini | while IFS== read -r key value; do\n"
        '  [ -n "$key" ] && echo "$key: $value"\ndone >settings',
        "grep -x 'mode: slow' settings",
        "rm settings",
    ),
    "counter": Everyday(
        "test -f count",
        'n=0\nfor file in src/*; do\n  [[ $file == *.bak ]] && continue\n  ((n++))\ndone\necho "$n" >count',
        "(($(cat count) == 2))",
        "rm count",
    ),
    "retry-loop": Everyday(
        "test -e up",
        "(sleep 0.05; touch up) &\nfor _ in $(seq 200); do\n  ls up >/dev/null 2>&1 && break\n"
        "  sleep 0.05\ndone\nwait",
        "test -e up",
        "rm up",
    ),
    "retry-function": Everyday(
        "test -e tries",
        "retry flaky",
        "wc -l <tries",
        "rm tries",
        "`3`",
        'retry() {\n  local n\n  for n in 1 2 3 4; do\n    "$@" && return\n  done\n  return 1\n}\n'
        'flaky() {\n  echo try >>tries\n  [ "$(wc -l <tries)" -ge 3 ]\n}',
    ),
    "find-and-xargs": Everyday(
        "test -f sums",
        "find src -type f -print0 | sort -z | xargs -0 cksum >sums\n"
        "find src -name '*.txt' -print0 | xargs -0 grep -l TODO | wc -l >>sums",
        "grep -c txt sums",
        "rm sums",
        "`2`",
    ),
    "tar-pipe": Everyday(
        "test -d copy",
        "mkdir copy\n(cd src && tar cf - .) | (cd copy && tar xf -)",
        "diff -r src copy",
        "rm -r copy",
    ),
    "compressed-backup": Everyday(
        'test -f "$BACKUPS/users.csv.gz"',
        'mkdir -p "$BACKUPS" && cat users.csv | gzip >"$BACKUPS/users.csv.gz"\n'
        'ls -t "$BACKUPS"/*.old 2>/dev/null | tail -n +4 | while read -r old; do rm "$old"; done',
        'gzip -dc "$BACKUPS/users.csv.gz" | cmp - users.csv',
        'rm -r "$BACKUPS"',
        variables="BACKUPS=backups",
    ),
    "line-in-a-file": Everyday(
        "grep -qx 'cache=on' app.ini",
        "grep -qx 'cache=on' app.ini || echo cache=on >>app.ini",
        "[ \"$(grep -c '^cache=' app.ini)\" = 1 ]",
        "grep -v '^cache=' app.ini >app.ini.new\nmv app.ini.new app.ini",
    ),
    "sed-with-nothing": Everyday(
        "test -f plain.ini",
        "sed -e \"s/slow/$SUFFIX/\" -e '/^#/d' app.ini >plain.ini",
        "grep -x mode= plain.ini\n! grep -q '^#' plain.ini",
        "rm plain.ini",
        variables='SUFFIX=""',
    ),
    "optional-tool": Everyday(
        "test -f tools",
        "have no-such-tool && echo exotic >>tools\nhave awk && echo awk >>tools\n"
        'pager=$(command -v no-such-pager)\necho "${pager:-cat}" >>tools',
        "paste -s -d ' ' tools",
        "rm tools",
        "`awk cat`",
        'have() { command -v "$1" >/dev/null 2>&1; }',
    ),
    "die": Everyday(
        "test -f admin",
        'name=$(grep ,admin, users.csv | cut -d, -f1) || die "no admin"\n[ -n "$name" ] || die "no name"\n'
        'echo "$name" >admin',
        'cut -d, -f1 users.csv | grep -qxf admin || die "not a user"',
        "rm admin",
        variables='die() {\n  echo "$*" >&2\n  exit 1\n}',
    ),
    "case": Everyday(
        "test -f platform",
        'case "$(uname -s)" in\n  Darwin) os=mac ;;\n  *) os=$(uname -s | tr A-Z a-z) ;;\nesac\n'
        'echo "$os/$(uname -m)" >platform',
        "grep -E '^[a-z]+/.+' platform",
        "rm platform",
    ),
    "arrays": Everyday(
        'test -d "${PARTS[0]}"',
        'flags=()\n$VERBOSE && flags+=(-v)\nmkdir "${flags[@]}" "${PARTS[@]}"',
        'for part in "${PARTS[@]}"; do test -d "$part"; done',
        'rmdir "${PARTS[@]}"',
        variables='PARTS=(logs data "tmp files")\nVERBOSE=false',
    ),
    "computed-names": Everyday(
        "test -d out",
        'for kind in web db; do\n  printf -v "DIR_$kind" %s "$kind"\n'
        '  declare "FILE_$kind=$kind.conf"\ndone\n'
        'mkdir -p "out/$DIR_db"\ntouch "out/$DIR_db/$FILE_db"',
        "test -f out/db/db.conf",
        "rm -r out",
    ),
    "strict-mode": Everyday(
        "test -f roles",
        "cut -d, -f2 users.csv | sed 1d | sort | uniq -c | sort -rn | head -n 1 >roles",
        "grep -q dev roles",
        "rm roles",
        variables="set -euo pipefail\nIFS=$'\\n\\t'",
    ),
    "own-exit-code": Everyday(
        "test -f code",
        "set +e\nsh -c 'exit 3'\ncode=$?\nset -e\nsh -c 'exit 4' | tee /dev/null\n"
        'echo "$code ${PIPESTATUS[0]}" >code',
        "cat code",
        "rm code",
        "`3 4`",
    ),
    "fallbacks": Everyday(
        "test -f version",
        "old=$(cat VERSION 2>/dev/null || echo 0)\nls missing 2>/dev/null || true\n"
        'echo "$((old + 1))" >"${PREFIX:-.}/version"',
        'test "$(cat version 2>/dev/null)" = 1',
        "rm version",
    ),
    "what-changed": Everyday(
        "test -f changes",
        "sed s/80/81/ app.ini | diff app.ini - | grep '^[<>]' >changes\n"
        "cmp -s app.ini app.log && echo same >>changes",
        "grep -c port changes",
        "rm changes",
        "`2`",
    ),
    "symlink-switch": Everyday(
        "test -L current",
        'mkdir -p "releases/$VERSION" &&\n  cp src/* "releases/$VERSION/" &&\n'
        '  ln -sfn "releases/$VERSION" current',
        '[[ $(readlink current) == */"$VERSION" ]] && [ -f current/one.txt ]',
        'rm current && rm -r "releases/$VERSION" && rmdir releases',
        variables="VERSION=1.2.0",
    ),
    "background-process": Everyday(
        'test -f pid && kill -0 "$(cat pid)"',
        "nohup sleep 120 >/dev/null 2>&1 &\necho $! >pid",
        'kill -0 "$(cat pid)"',
        'kill -0 "$(cat pid)" 2>/dev/null && kill "$(cat pid)"\nrm pid',
    ),
    "git": Everyday(
        "test -d repo/.git",
        "git init -q repo && cd repo\ncp ../app.ini . && git add .\n"
        "git diff --cached --quiet || git -c user.name=t -c user.email=t@example.com commit -qm first\n"
        "git log --oneline | head -n 1",
        'test -z "$(git -C repo status --porcelain)"\n! git -C repo grep -q ERROR',
        "rm -rf repo",
    ),
    "log-to-a-file": Everyday(
        "test -f build.log",
        "{\n  echo \"building $(ls src | wc -l | tr -d ' ') files\"\n  grep TODO src/one.txt\n"
        "  echo built\n} 2>&1 | tee build.log",
        "! grep -qi error build.log\ntail -n 1 build.log",
        "rm build.log",
        "`built`",
    ),
    "exported-function": Everyday(
        "test -d upper",
        'mkdir upper\nshout() { tr a-z A-Z <"$1" | tee "upper/$(basename "$1")" >/dev/null; }\n'
        "export -f shout\n"
        "find src -type f -exec bash -c 'shout \"$1\"' _ {} \\;",
        'cat upper/one.txt "upper/two words.txt"',
        "rm -r upper",
        "`ONE` and `TWO`",
    ),
}
