"""Telling from a command's words whether it needs a person at the terminal, and whether it destroys."""

import re
from typing import NamedTuple

from tree_sitter import Node

from director.plan.grammar import ancestors, parse_shell, text_of
from director.plan.statements import commands_in, is_bare_ssh, is_fed, words_of

_CLUSTER = r"(?:kubectl|oc|k)(?: \S+)*?"
_CONTAINER = r"(?:docker|podman|nerdctl)(?:[ -]compose)?(?: \S+)*?"
_SHELL = r"(?:\S*/)?(?:ba|z|a|da)?sh(?: -l| -i)?"
_OPTIONS = r"(?: -[^\sc]\S*(?: [^\s-]\S*)?)*"

# Each is matched against a command's words, joined by single spaces.
_OPENS_SESSION = (
    rf"{_SHELL}|sudo (?:-u \S+ )?(?:-[is]+|su(?: -)?(?: \w+)?)(?: -u \S+| \w+)?|su(?: -l?)?(?: [\w$-]+)?"
    r"|newgrp \w+"
    rf"|chroot \S+(?: {_SHELL})?|(?:vagrant|minikube|fly|flyctl) ssh(?: [\w-]+)?"
    r"|(?:poetry|pipenv|nix) shell|nix-shell"
    rf"|(?:{_CLUSTER}|{_CONTAINER}) (?:exec|run|debug"
    rf"|attach)(?=.* (?:-\w*i\w*t\w*|-ti|--tty|-t)\b).* {_SHELL}"
    rf"|docker[ -]compose (?:exec|run)(?!.* -T).* {_SHELL}"
    rf"|{_CLUSTER} (?:rsh|debug)(?: --?[\w-]+(?:=\S+)?| -[nc] \S+)* \S+(?: -[nc] \S+| --\S+)*"
    rf"|gcloud compute ssh(?!.* (?:--command|-- )).*|aws ssm start-session.*|telnet .*|sftp(?!.* -b) .*"
    rf"|python3?|node|irb|ipython|sqlite3(?: \S+)?|redis-cli{_OPTIONS}"
    r"|(?:psql|mysql|mariadb|mongosh"
    r"|mongo)(?!\S)(?!.* (?:-\w*[cefl]\b|-V|--(?:command|file|eval|execute|version|list))).*"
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
    r"|sleep infinity"
    rf"|(?:tail|journalctl|dmesg|(?:{_CLUSTER}|{_CONTAINER}|\S+) logs?)(?: \S+)*? (?:-[a-z]*[fF][a-z]*"
    r"|--follow)(?: .*)?"
    rf"|{_CLUSTER} (?:port-forward|proxy)(?: .*)?|{_CLUSTER} get(?: \S+)*? (?:-w|--watch)(?: .*)?"
    r"|(?:docker|podman)[ -]compose(?: \S+)*? up(?!.* (?:-d|--detach|--wait|--abort-on|--exit-code))(?: .*)?"
    r"|(?:npm|yarn|pnpm|bun)(?: run)? (?:start|dev|serve|watch)(?: .*)?|python3? -m http\.server.*"
    r"|(?:flask|dapr) run(?: .*)?|(?:uvicorn|gunicorn|ngrok) (?!--version).*|\S+ manage\.py runserver.*"
    r"|(?:hugo|rails) s(?:erver?)?(?: .*)?|(?:mkdocs|jekyll|ollama|ng) serve(?: .*)?|jupyter (?:lab|notebook)"
    r"|minikube (?:tunnel|dashboard).*|mvn .*spring-boot:run.*|tcpdump(?!.* -\w*[cr]) .*"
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
    r"|(?!echo |printf |e?grep ).*(?i:(?<!\w)(?:drop (?:table|database|schema)|truncate table|delete from"
    r"|flush(?:all|db)"
    r"|(?:-X ?|--request )delete))\b.*"
)


class Need(NamedTuple):
    """Why a block needs the terminal."""

    reason: str
    # For a command that opens a session: its text, and the offset at which the session's own lines begin.
    opener: str = ""
    rest: int = 0


def terminal_need(code: str) -> Need | None:
    data, first = code.encode(), None
    for command in commands_in(parse_shell(data)):
        if _is_unattended(command, data):
            continue
        line, name = _joined(command), words_of(command)[0]
        whole = " ".join(text_of(command).replace("\\\n", " ").split())
        opens = (
            is_bare_ssh(command) or re.fullmatch(_OPENS_SESSION, line) or re.fullmatch(_OPENS_SESSION, whole)
        )
        if opens and not _is_piped_on(command):
            # After `ssh HOST && ls`, too, the `ls` would run here.
            return Need(f"`{name}` opens a session", whole, command.end_byte)
        for pattern, what in (
            (_LOGIN, "asks a person"),
            (_EDITOR, "takes the screen"),
            (_ENDLESS, "never ends"),
        ):
            if not first and re.fullmatch(pattern, line) and not (name == "man" and _is_piped_on(command)):
                first = Need(f"`{' '.join(line.split()[:3])}` {what}")
    if (
        not first
        and re.search(r"(?m)^\s*while (?:true|:)\W", code)
        and not re.search(r"\b(?:break|exit)\b", code)
    ):
        return Need("its loop never ends")
    return first


def destroyer(code: str) -> str:
    """The first command that removes, stops or overwrites something for good."""
    for command in commands_in(parse_shell(code.encode())):
        if re.fullmatch(_DESTROYS, line := _joined(command), re.S) and "--help" not in line:
            return line
    return ""


def _joined(command: Node) -> str:
    # The patterns step over any number of words, so a command of thousands is cut short.
    return re.sub("%{3,}", "…", " ".join(words_of(command)[:40]))[:600]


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
