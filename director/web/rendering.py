"""HTML from templates and from Markdown. Whatever a plan or a command wrote stays text."""

import re
from functools import cache
from typing import Any
from urllib.parse import urlencode

import mistune
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from director import __version__
from director.common.masking import MASK
from director.common.secret_shapes import secret_spans
from director.common.text import printable
from director.state.ledger import outcome_of
from director.state.model import BLANK

# Each state has a sign and a word as well as a colour.
_TONES = {
    ("good", "✓"): "live done pass passed approved confirmed answered",
    ("bad", "✕"): "failed fail drifted refused killed error unreadable unproven",
    ("warn", "!"): "waiting manual partial warning edited interrupted unfinished unsure",
    ("busy", "▸"): "running applying rolling-back tearing-down would",
    ("plain", "↺"): "rolled-back",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}
_SPAN = re.compile(r"`([^`\n]+)`|(?<![^\s(])\*\*(\w[^*`\n]*)\*\*")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def link(screen: str, **query: object) -> str:
    """Every screen is in one folder, so links are relative."""
    given = urlencode({name: value for name, value in query.items() if value}, errors="replace")
    return f"{screen}?{given}" if given else screen


class _Renderer(mistune.HTMLRenderer):
    """Loads nothing, and links only to the web."""

    def link(self, text: str, url: str, title: str | None = None) -> str:
        if not url.lower().startswith(("http://", "https://")):
            return text
        return f'<a href="{escape(url)}" rel="noreferrer">{text}</a>'

    def image(self, text: str, url: str, title: str | None = None) -> str:
        return self.link(f"[image: {text}]", url)

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        # The screen has its own first heading.
        return super().heading(text, max(level, 2))

    def block_code(self, code: str, info: str | None = None) -> str:
        label = f"<figcaption>{escape(info)}</figcaption>" if info else ""
        return f"<figure>{label}<pre>{escape(code)}</pre></figure>\n"

    def block_html(self, html: str) -> str:
        return super().block_html(rest) if (rest := re.sub(r"(?s)<!--.*?-->", "", html).strip()) else ""


@cache
def _markdown() -> mistune.Markdown:
    return mistune.create_markdown(renderer=_Renderer(escape=True), plugins=["table", "strikethrough"])


def _from_markdown(text: str) -> Markup:
    return Markup(_markdown()(printable(_masked(text))))


def _with_code(text: str) -> Markup:
    """Only code spans and bold, which can hide nothing."""

    def marked(found: re.Match[str]) -> str:
        return f"<code>{found[1]}</code>" if found[1] else f"<strong>{found[2]}</strong>"

    return Markup(_SPAN.sub(marked, str(escape(printable(text)))))


def _masked(text: str) -> str:
    """A key of many lines leaves as many, so that those after it keep their numbers."""
    for start, end in reversed(secret_spans(text)):
        text = text[:start] + MASK + "\n" * text.count("\n", start, end) + text[end:]
    return text


def _as_on_a_terminal(output: str) -> str:
    """A progress bar draws each line over the last."""
    if "\r" not in output:
        return output
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))


def _duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes:
        return f"{minutes} m {rest:02} s"
    return f"{seconds:.1f} s" if seconds < 10 else f"{rest} s"


def _moment(time: str) -> str:
    return re.sub(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)Z", r"\1 \2 UTC", time)


def _tone(state: str) -> tuple[str, str]:
    return _TONE_OF.get(re.split(r"[ :;]", state.lower())[0], ("plain", "–"))


def _visible(value: object) -> object:
    """Control characters and direction marks could make a command read as another."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("director.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(link=link, tone=_tone, BLANK=BLANK, version=__version__)
    environment.filters.update(
        markdown=_from_markdown,
        code=_with_code,
        terminal=_as_on_a_terminal,
        duration=_duration,
        moment=_moment,
        masked=_masked,
        outcome=outcome_of,
    )
    return environment
