"""The default strategy: a short list of scorecards, fitted to what the base models say of the rows."""
