"""Bluesky's tools."""
