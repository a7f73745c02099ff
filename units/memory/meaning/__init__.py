"""Search by meaning: a small local model, and the vectors that it gives each message."""
