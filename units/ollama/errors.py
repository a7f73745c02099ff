"""What can go wrong with Ollama. Each message gives the cause and the way out."""

from director.common.errors import DirectorError


class OllamaError(DirectorError):
    """Any failure of a call to Ollama."""


class Unreachable(OllamaError):
    """Nothing answers at the address, or the connection broke."""


class TimedOut(OllamaError):
    """The daemon took the request, and did not answer in time."""


class ModelMissing(OllamaError):
    """The daemon has no model of that name."""


class Unsupported(OllamaError):
    """The model can't think, or can't call tools."""


class ContextOverflow(OllamaError):
    """The prompt is longer than the context, and the call forbade cutting it."""
