"""The system prompt that an agent should have."""

from units.magenta.core.home import Home
from units.magenta.errors import BadInput
from units.magenta.mind.checks import storable

FILE_NAME = "system_prompt.md"
_IN_AN_OLDER_AGENT = "SYSTEM_PROMPT.md"


def own_prompt(home: Home) -> str | None:
    """The operator's, which takes the place of the built-in one."""
    path = home.path / (FILE_NAME if (home.path / FILE_NAME).exists() else _IN_AN_OLDER_AGENT)
    try:
        text = path.read_text("utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeError:
        raise BadInput(f"{path} isn't UTF-8; save it as UTF-8") from None
    if not text.strip():
        raise BadInput(f"{path} is empty; write a prompt in it, or delete it to use the built-in one")
    return storable(text)
