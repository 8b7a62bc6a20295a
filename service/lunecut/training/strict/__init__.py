"""The papers' method: every step claims rows of one class only."""
