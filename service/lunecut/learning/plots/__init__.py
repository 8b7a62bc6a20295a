"""The geometry behind the console's pictures."""
