"""Plumbing that the engine and the units share. It imports nothing else of theirs."""
