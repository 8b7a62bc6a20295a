"""Edges and labels become flagged rows."""
