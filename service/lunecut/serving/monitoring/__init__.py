"""What has been answered, counted for Prometheus and for drift."""
