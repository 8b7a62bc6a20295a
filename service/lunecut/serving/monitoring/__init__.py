"""The counts of all processes, as Prometheus reads them."""
