def ping(message: str = "ping") -> str:
    """Check that tool calls work.

    Args:
        message: What to send back.
    """
    return f"pong: {message}"
