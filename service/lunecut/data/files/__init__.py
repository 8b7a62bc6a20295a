"""A user's file becomes typed columns."""
