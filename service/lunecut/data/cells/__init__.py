"""Typed columns become the numeric matrix."""
