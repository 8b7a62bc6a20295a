"""The ordered list as data: walk it, explain it, export it."""
