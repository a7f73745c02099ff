"""Telling from a command's words whether it needs a person at the terminal, and whether it destroys."""

import re
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import ancestors, parse_shell, text_of
from director.plan.guide.nested import inner_of, input_of
from director.plan.statements import commands_in, is_bare_ssh, is_fed, words_of

_CLUSTER = r"(?:kubectl|oc|k)(?: \S+)*?"
_CONTAINER = r"(?:docker|podman|nerdctl)(?:[ -]compose)?(?: \S+)*?"
_SHELL = r"(?:(?:\S*/)?(?:ba|z|a|da|k|fi)?sh|\"?\$\{?SHELL\S*)(?: -[li]+| --login)*"
_OPTIONS = r"(?: -[^\sc]\S*(?: [^\s-]\S*)?)*"
_DATABASE = (
    r"(?:[\w-]*psql|mysql|mariadb|mongosh|mongo|sqlite3|duckdb|[\w-]*(?:redis|valkey)-cli|cqlsh|sqlplus"
    r"|sqlcmd|clickhouse(?:-client)?|cockroach|influx)"
)
_MOST_NESTED = 5

# Each is matched against a command's words, joined by single spaces.
_GOES_ELSEWHERE = (
    r"(?:vagrant|minikube|fly|flyctl|tsh|docker-machine) ssh(?: [\w@.…-]+)?|mosh \S+|telnet .*"
    r"|gcloud compute ssh(?!.* (?:--command|-- )).*|aws ssm start-session.*|az ssh vm(?!.* -- ).*"
    rf"|{_CLUSTER} node-shell \S+|(?:multipass|machinectl|limactl|lxc|incus) shell(?: \S+)?"
    rf"|(?:aws ecs execute-command|az container(?:app)? exec|heroku run)(?: .*)?"
    rf" [\"']?{_SHELL}[\"']?(?: -.*)?"
)
_OPENS_SESSION = (
    rf"{_GOES_ELSEWHERE}|{_SHELL}|newgrp \w+|chroot \S+|sftp(?!.* -b) .*"
    r"|sudo (?:-u \S+ )?(?:-[is]+u?|su(?: -)?(?: \w+)?)(?: -u \S+| \w+)?|su(?: -l?)?(?: [\w$-]+)?"
    r"|(?:poetry|pipenv|nix|devbox) shell|nix-shell|nix develop|toolbox(?: enter)?"
    rf"|python3?|node|irb|ipython|sqlite3(?: \S+)?"
    r"|[\w-]*(?:redis|valkey)-cli(?!.* --[a-z]*(?:scan|keys|stat))"
    rf"{_OPTIONS}|(?:bundle exec )?[\w/-]*rails (?:c|console|db|dbconsole)|\S+ manage\.py (?:db)?shell"
    r"|(?:[\w-]*psql|mysql|mariadb|mongosh|mongo|cqlsh)(?!\S)"
    r"(?!.* (?:-\w*[cefl]\b|-V|--(?:command|file|eval|execute|version|list))).*"
)
_LOGIN = (
    r"(?:az|npm|yarn|pnpm|heroku|vercel|netlify|wrangler|firebase|vault|terraform|pulumi|docker|podman|oc"
    r"|argocd"
    r"|huggingface-cli|wandb|cf|ibmcloud|tsh|\S+ (?:auth|sso)(?: application-default)?) login"
    r"(?!.* (?:--(?:service-principal|identity|password|token|with-token|cred-file)|-p\b)).*"
    r"|aws configure(?: sso| --profile \S+)?|gcloud init|passwd(?: \S+)?|mysql_secure_installation"
    r"|ssh-keygen(?!.* -[a-zA-Z]*[NRFlyA]\b).*|ssh-copy-id .*|read(?: .*)?|npm init"
)
_EDITOR = (
    rf"(?:vi|vim|nvim|nano|emacs|pico|visudo|sudoedit|\"?\$\{{?(?:EDITOR|VISUAL)\S*|less|more"
    r"|man)(?!.* --version)(?: .*)?"
    rf"|{_CLUSTER} edit .*|crontab(?: -u \S+)? -e|systemctl edit .*|git (?:rebase -i|add -p).*"
    r"|git commit(?: -a)?"
)
_ENDLESS = (
    r"watch .*|(?:h|b|io)?top(?!.* -\w*[bn])(?: .*)?|k9s|tmux(?: a.*)?|ping6?(?!.* -\w*[cw]) .*"
    r"|sleep infinity|socat .*LISTEN.*fork.*|(?:nc|ncat) (?:.* )?-[a-z]*l.*"
    rf"|(?:tail|journalctl|dmesg|(?:{_CLUSTER}|{_CONTAINER}|\S+) logs?)(?: \S+)*? (?:-[a-z]*[fF][a-z]*"
    r"|--follow)(?: .*)?"
    rf"|{_CLUSTER} (?:port-forward|proxy)(?: .*)?|{_CLUSTER} get(?: \S+)*? (?:-w|--watch)(?: .*)?"
    r"|(?:docker|podman)[ -]compose(?: \S+)*? up(?!.* (?:-d|--detach|--wait|--abort-on|--exit-code))(?: .*)?"
    r"|(?:npm|yarn|pnpm|bun)(?: run)? (?:start|dev|serve|watch)(?: .*)?|python3? -m http\.server.*"
    r"|(?:flask|dapr) run(?: .*)?|(?:uvicorn|gunicorn|ngrok) (?!--version).*|\S+ manage\.py runserver.*"
    r"|(?:hugo|rails) s(?:erver?)?(?: .*)?|(?:mkdocs|jekyll|ollama|ng) serve(?: .*)?|jupyter (?:lab|notebook)"
    r"|minikube (?:tunnel|dashboard).*|mvn .*spring-boot:run.*|tcpdump(?!.* -\w*[crW]) .*"
    r"|ssh(?!.* -\w*f).* -\w*N.*"
)
_DESTROYS = (
    r"(?:rm|rmdir|shred|unlink|truncate|mkfs\S*|wipefs|dropdb|userdel|reboot|shutdown|poweroff|kill|pkill"
    r"|killall"
    r"|lvremove|vgremove)(?: .*)?|dd .*\bof=.*|(?:find|rsync) .* --?delete\b.*"
    r"|(?:find|xargs) .*\b(?:rm|delete) .*"
    r"|git (?:reset --hard|clean|branch -D|push .*(?:-f|--force|--delete)).*|\S+ (?:\S+ )*?-destroy\b.*"
    r"|(?!echo |printf |e?grep |cat |git |mkdir |cd |ls |touch |test )\S+(?: \S+)*? "
    r"(?:delete|destroy|uninstall|remove|purge|prune|rmi?|rb|drain|down|reboot|terminate)(?:-[\w-]+)?(?: .*)?"
    r"|(?!echo |printf |e?grep ).*(?i:(?:-X ?|--request )[\"']?delete)\b.*"
    r"|cp /dev/null .*"
    r"|(?:(?:(?:ba)?sh|python3?|ruby|bundle exec) )?\S*(?:delete|destroy|uninstall|purge|wipe|clean-?up)"
    r"[\w-]*\.(?:sh|py|rb)(?: .*)?"
)
_EMPTIES = r"(?m)(?<!\\\n)^[ \t]*((?:: |true |cat /dev/null )?> ?(?!/dev/)[\w/.~$\"]\S*)$"
# In a database's own language.
_DROPS = (
    r"(?i)(?<![\w-])(?:drop\s+(?:table|database|schema|keyspace|index|view|materialized|user|role|owned|column"
    r"|extension|subscription|publication)|truncate\s+table|delete\s+from|flush(?:all|db)"
    r"|pg_(?:terminate_backend|drop_replication_slot))\b"
    r"|\.(?:drop(?:Database)?|delete(?:Many|One)|remove)\("
)
# These are everyday words, so they count only where a database reads them.
_DROPS_IN_CLIENT = rf"{_DROPS}|(?<![\w-])(?:truncate|del|unlink)\s+\S|\b(?:destroy|delete)(?:_all|!)"


class Need(NamedTuple):
    """Why a block needs the terminal."""

    reason: str
    # For a command that opens a session: its text, and the offset at which the session's own lines begin.
    opener: str = ""
    rest: int = 0


def terminal_need(code: str, depth: int = 0) -> Need | None:
    data, first = code.encode(), None
    for command in commands_in(parse_shell(data)):
        if _is_unattended(command, data):
            continue
        need = _need_of(command, depth)
        if need and need.opener:
            return need
        first = first or need
    is_endless = re.search(r"(?m)^\s*while (?:true|:)\W", code) and not re.search(r"\b(?:break|exit)\b", code)
    return first or (Need("its loop never ends") if is_endless else None)


def open_connection(code: str) -> str:
    """The last `ssh HOST`, or the like, that the block doesn't come back from."""
    opener = ""
    for command in commands_in(parse_shell(code.encode())):
        line, need = _joined(command), _need_of(command, 0)
        if line in ("exit", "logout"):
            opener = ""
        elif need and need.opener and re.fullmatch(rf"ssh .*|{_CLUSTER} debug .*|{_GOES_ELSEWHERE}", line):
            opener = opener if is_fed(command) else need.opener
    return opener


def destroyer(code: str, depth: int = 0) -> str:
    """The first command that removes, stops or overwrites something for good."""
    if emptied := re.search(_EMPTIES, code):
        return emptied[1]
    for command in commands_in(parse_shell(code.encode())):
        line = _joined(command)
        if re.fullmatch(_DESTROYS, line, re.S) and "--help" not in line:
            return line
        if found := _destroyer_within(command, depth):
            return found
    return ""


def client_destroyer(text: str) -> str:
    """The first line that destroys, of those that a database's client is given."""
    return _line_with(_DROPS_IN_CLIENT, text)


def _destroyer_within(command: Node, depth: int) -> str:
    words = words_of(command)
    inner = inner_of(words) if depth < _MOST_NESTED else None
    if inner and (found := destroyer(inner.code, depth + 1)):
        return found
    if words[0] in ("echo", "printf", "grep", "egrep", "cat", "tee", "git"):
        return ""
    arguments = " ".join(words)
    # The container that a client runs in is often named after it, which is as good a sign.
    is_client = re.search(rf"(?<![\w-]){_DATABASE}(?![\w.-])", arguments)
    reads_shell = re.search(r"(?:^|[ /])(?:ba|z|da)?sh(?: -\w+)*$", arguments) or (inner and not inner.code)
    fed = input_of(command) if is_client or reads_shell or inner or re.search(r"sql|db", words[0]) else ""
    if found := _line_with(_DROPS_IN_CLIENT if is_client else _DROPS, f"{arguments}\n{fed}"):
        return found
    return destroyer(fed, depth + 1) if reads_shell and fed and depth < _MOST_NESTED else ""


def _line_with(pattern: str, text: str) -> str:
    return next((line.strip()[:600] for line in text.split("\n") if re.search(pattern, line)), "")


def _need_of(command: Node, depth: int) -> Need | None:
    words, line = words_of(command), _joined(command)
    whole = " ".join(text_of(command).replace("\\\n", " ").split())
    inner = inner_of(words) if depth < _MOST_NESTED else None
    within = terminal_need(inner.code, depth + 1) if inner and not inner.detached else None
    opens = is_bare_ssh(command) or any(re.fullmatch(_OPENS_SESSION, text) for text in (line, whole))
    if inner and inner.at_terminal and not inner.detached and "--help" not in words:
        # With no command, `oc debug` and `docker run -it` give a shell. `compose run` has the service's own.
        is_bare = not inner.code and words[0] not in ("ssh", "eval") and not re.search(r"compose\b", line)
        opens = opens or is_bare or bool(within and within.opener)
    if opens and not _is_piped_on(command):
        # After `ssh HOST && ls`, too, the `ls` would run here.
        return Need(f"`{words[0]}` opens a session", whole, command.end_byte)
    for pattern, what in ((_LOGIN, "asks a person"), (_EDITOR, "takes the screen"), (_ENDLESS, "never ends")):
        if re.fullmatch(pattern, line) and not (words[0] == "man" and _is_piped_on(command)):
            return Need(f"`{' '.join(line.split()[:3])}` {what}")
    # `timeout` ends what would never end.
    return within if within and not within.opener and words[0] != "timeout" else None


def _joined(command: Node) -> str:
    # The patterns step over any number of words, so a command of thousands is cut short.
    return re.sub("%{3,}", "…", " ".join(words_of(command)[:40]).replace("\n", " "))[:600]


def _is_unattended(command: Node, data: bytes) -> bool:
    """It is in the background, in a function, or has its input from elsewhere."""
    around = [command, *ancestors(command)]
    in_background = any(
        re.match(rb"[ \t]*&(?![&>])", data[node.end_byte : node.end_byte + 20]) for node in around
    )
    pages = words_of(command)[0] in ("less", "more")
    in_function = any(node.type == "function_definition" for node in around)
    return in_background or in_function or (is_fed(command) and not pages)


def _is_piped_on(command: Node) -> bool:
    return any(node.type in ("pipeline", "command_substitution") for node in ancestors(command))
