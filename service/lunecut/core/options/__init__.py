"""Each option, once, with its default and its range. Python and HTTP share them."""
