"""The error that the secret store and the service managers raise."""

from director.common.errors import DirectorError


class HostError(DirectorError):
    """Something on this machine can't be used as asked."""
