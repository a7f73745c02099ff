"""What can go wrong. Each message gives the cause and the way out."""

from director.common.errors import DirectorError


class RecordError(DirectorError):
    """The record or its server can't be used."""


class BadInput(RecordError):
    """A line, an argument or a name is wrong."""

    def __init__(self, message: str) -> None:
        super().__init__(message, exit_code=2)
