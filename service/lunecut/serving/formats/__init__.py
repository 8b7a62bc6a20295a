"""Request bodies become the raw matrix, and answers become reply bodies."""
