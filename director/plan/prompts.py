"""A shell fence's commands, without the prompts and the output that a pasted session has."""

import re

from director.plan.grammar import parse_shell

DOLLAR = re.compile(r"[ \t]*\$(?:[ \xa0]|$)")

_HEREDOC_WORD = r"(?<!<)<<-?[ \t]*\\?['\"]?([A-Za-z_][\w.-]*)"
_MAY_GO_ON = r"['\"({]|\b(?:for|while|until|if|case)\s"
_LONGEST_COMMAND = 200


def commands_of(code: str, *, session: bool) -> str:
    """In a `session` only the lines with a prompt are commands; elsewhere that is so if the first has one."""
    code = without_stray_spaces(code)
    return after_prompts(code, DOLLAR) if session or opens_with(code, DOLLAR) else code


def opens_with(code: str, prompt: re.Pattern[str]) -> bool:
    first = re.search(r"(?m)^[ \t]*[^\s#].*", code)
    return bool(first and prompt.match(first[0]))


def after_prompts(code: str, prompt: re.Pattern[str], *, keep_lines: bool = True) -> str:
    """With `keep_lines`, output lines stay as blank lines, so that line numbers hold."""
    lines, kept, index = code.split("\n"), list[str](), 0
    while index < len(lines):
        found = prompt.match(lines[index])
        command = _command(lines[index][found.end() :], lines, index + 1, prompt) if found else [""]
        kept += command if found or keep_lines else []
        index += len(command)
    return "\n".join(kept)


def without_stray_spaces(code: str) -> str:
    """Drop trailing spaces where they would break a `\\` continuation or a here-document's last line."""
    if " \n" not in code and "\t\n" not in code:
        return code
    closers = set(re.findall(_HEREDOC_WORD, code))
    lines = [(line, line.rstrip(" \t")) for line in code.split("\n")]
    return "\n".join(bare if bare.endswith("\\") or bare.strip() in closers else line for line, bare in lines)


def _command(first: str, lines: list[str], start: int, prompt: re.Pattern[str]) -> list[str]:
    """One command's lines: the first, and those from `start` on that it needs to be whole."""
    taken = [first]

    def following(end: int) -> list[str]:
        return [re.sub(r"^>(?: |$)", "", line) for line in lines[start + len(taken) - 1 : end]]

    while re.search(r"(?:\\|\||&&)$", taken[-1]) and (line := following(start + len(taken))):
        taken.append(prompt.sub("", line[0], count=1) if prompt.match(line[0]) else line[0])
    if words := re.findall(_HEREDOC_WORD, "\n".join(taken)):
        body = following(len(lines))
        if words[-1] in (bare := [line.strip() for line in body]):
            return taken + body[: bare.index(words[-1]) + 1]
    if re.search(_MAY_GO_ON, "\n".join(taken)) and not _is_whole(taken):
        more = following(start + _LONGEST_COMMAND)
        for count, text in enumerate(more, 1):
            if prompt.match(text):
                break
            if _is_whole(taken + more[:count]):
                return taken + more[:count]
    return taken


def _is_whole(lines: list[str]) -> bool:
    # A placeholder would read as a redirection that the next line completes.
    text = re.sub(r"<[A-Za-z][^<>\n]*>", "x", "\n".join(lines))
    return not parse_shell(f"{text}\n".encode()).has_error
