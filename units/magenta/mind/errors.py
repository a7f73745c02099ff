"""What a mind raises, whichever service is behind it. Each message gives the cause and the way out."""

from director.common.errors import DirectorError


class MindError(DirectorError):
    """The mind can't do this until someone changes something: a wrong key, a missing agent or model."""


class MindUnavailable(MindError):
    """The service is down, slow or rate-limited. Trying again later may work."""


class NotFound(MindError):
    """There is no such block or passage."""


class Refused(MindError):
    """The request was wrong and nothing changed: a write past a block's limit, a label in use."""


class DoesNotFit(Refused):
    """The turn is too long for the model's context."""
