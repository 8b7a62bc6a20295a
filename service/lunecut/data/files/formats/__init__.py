"""Each file format becomes a grid of cells."""
