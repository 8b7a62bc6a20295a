"""A list and labelled rows become metrics."""
