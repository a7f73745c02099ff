"""What can go wrong with Slack. The kinds differ in whether a call may be repeated."""

from director.common.errors import DirectorError


class SlackError(DirectorError):
    """Any failure to do with Slack or its tokens."""


class BadToken(SlackError):
    """A token is missing or malformed, or Slack rejects it."""

    def __init__(self, cause: str, way_out: str) -> None:
        super().__init__(f"{cause} {way_out}")
        self.cause = cause
        """Enough for a command that is itself the way out."""


class AppGone(BadToken):
    """The token's app was uninstalled or deleted."""


class NotSent(SlackError):
    """The call had no effect, and may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unconfirmed(SlackError):
    """The call may or may not have had its effect."""
