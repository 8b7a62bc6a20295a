"""What every package shares: records, options, settings, and the use of cores and processes."""
