"""X: its mentions as a source, and its replies as a commit handler."""
