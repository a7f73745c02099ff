"""What a guide's prose says in words, and a plan would say with `write=` or an Expected paragraph."""

import re

_PATH = r"`(?P<path>[\w~/.-]*(?:[\w-]\.[A-Za-z]\w*|/[\w.-]+|[A-Z]\w*file)|\.\w[\w.-]*)`"
_FILE = rf"(?:(?:an?|the|new) )*(?:[\w-]+ ){{0,2}}?(?:(?:named|called|at),? )?{_PATH}(?: file)?"
_TEXT = r"(?:this|these|it|the following|the)(?: [\w-]+){0,2}?"
# Adding to a file, or editing it, gives only a part of its text. So does a folder that is named apart.
_NAMES_FILE = (
    rf"(?:create|write|make) {_FILE},?(?: (?:with|containing|that contains)(?: {_TEXT})?| as follows"
    rf"| and (?:add|paste|put|copy)(?: in)? {_TEXT}(?: in(?:to)? it| to it)?)?",
    rf"save {_TEXT} (?:as|to|in|into) {_FILE}",
    rf"(?:put|paste|copy|write) {_TEXT} (?:to|in|into) (?=an? ){_FILE}",
)
_OPENING = r"(?i)(?:^|[.!:] )\W*(?:(?:now|then|next|first|finally|and),? )?"
_SEES = (
    r"(?:you(?:'ll| should| will)(?: now| then)? (?:see|get|receive)"
    r"|(?:it|this|that|which|(?:the|this) \w+) (?:should|will) "
    r"(?:print|output|return|show|say|display|(?:reply|respond|answer)(?: with)?)"
    r"|the (?:output|response|result|reply) (?:should be|will be|is)|expected(?: output| result)?)"
    r"(?: (?:an?|the|this|following|output|message|response|reply|text))*:?"
)
_WHERE = r"(?: (?:in|on|as) (?:the|your) (?:output|terminal|console|screen|response)| printed| back)?"


def file_named(lead: str, code: str) -> str:
    """The file whose whole text this fence is, by the paragraph above it."""
    found = (re.search(rf"{_OPENING}{form}[.:]?$", _plain(lead)) for form in _NAMES_FILE)
    path = next((each["path"] for each in found if each), "")
    is_excerpt = re.search(r"(?m)^\W*(?:\.\.\.|…)\W*$", code)
    # `cat >redis.conf` is how the file is made, and not its text.
    is_command = re.search(rf"(?m)(?:>|\b(?:tee|touch|cp|vim?|nano|curl|wget)\b).*{re.escape(path)}", code)
    return "" if is_excerpt or is_command or not code.strip() else path


def promised_output(paragraph: str, sample: str = "") -> str:
    """What a paragraph after a block says that it prints. `sample` is the fence that follows, if any."""
    text, line = _plain(paragraph), sample.strip()
    if found := re.match(rf"(?i)\W*{_SEES} `([^`]+)`{_WHERE}(?:[.!](?: |$)|$)", text):
        line = found[1]
    # A longer sample, or one with a number, is seldom the same twice.
    elif not re.fullmatch(rf"(?i)\W*{_SEES}", text) or re.search(r"[\d\n]", line):
        return ""
    return "" if re.search(r"[$`<{]", line) else line


def _plain(prose: str) -> str:
    return prose.replace("**", "").strip()[-1000:]
