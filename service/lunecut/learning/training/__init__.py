"""Rows become an ordered list of hyperplanes."""
