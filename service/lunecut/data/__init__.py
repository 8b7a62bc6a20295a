"""A user's table: its file, what its cells mean, and how its rows relate."""
