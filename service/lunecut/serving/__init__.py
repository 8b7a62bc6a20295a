"""Loaded versions, alias routing, the two wire formats, and metrics."""
