"""One tick: look at the platforms, send what is due, wake on a drive, and tell the operator."""
