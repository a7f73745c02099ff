"""Answering people: observe, propose, score, gate, and hand a draft to the outbox."""
