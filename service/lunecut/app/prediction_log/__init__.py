"""The prediction log: what was answered, what came true, and how well each version did."""
