"""Labelled rows become flagged rows, and a list of steps."""
