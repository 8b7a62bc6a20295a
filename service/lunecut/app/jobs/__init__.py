"""Editing and training as durable work."""
