"""What goes over HTTP as JSON. The service and the client share these shapes."""
