"""What Magenta raises. Each message gives the cause and the way out, and is shown with no traceback."""

from typing import TYPE_CHECKING

from director.common.errors import DirectorError

if TYPE_CHECKING:
    from pydantic import ValidationError


class MagentaError(DirectorError):
    pass


class BadInput(MagentaError):
    """A wrong argument or setting. Nothing was changed."""

    def __init__(self, message: str) -> None:
        super().__init__(message, exit_code=2)


class ConfigError(BadInput):
    pass


class StoreError(MagentaError):
    pass


class Halted(MagentaError):
    pass


class Unavailable(MagentaError):
    """An outside service can't be used now. Trying again later may work.

    `in_doubt` is false only when the request surely had no effect: it never left, or was turned away unread.
    """

    def __init__(self, message: str, *, in_doubt: bool = True, retry_after: float = 0) -> None:
        super().__init__(message)
        self.in_doubt = in_doubt
        self.retry_after = retry_after


class Rejected(MagentaError):
    """An outside service understood the request and said no. It had no effect, and never would."""


class Withdrawn(Rejected):
    """The post has been deleted, or a block stands between the two accounts. Nothing has gone wrong."""


class Unknowable(MagentaError):
    """The service has no way to say whether an earlier send arrived."""


def describe(error: "ValidationError") -> str:
    """What was wrong with some fields, in one line, without repeating their values."""
    return "; ".join(
        f"{'.'.join(map(str, item['loc'])) or 'value'}: {item['msg']}" for item in error.errors()
    )
