"""Whether one version may replace another."""
