"""The base of every error that is shown as a message, with no traceback."""


class DirectorError(Exception):
    """The message gives the cause and the way out. `exit_code` is 2 for bad input, and 1 for a failure."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code
