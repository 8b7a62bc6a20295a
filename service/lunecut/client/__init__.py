"""`lunecut.Client`: the HTTP API from Python. It loads nothing of the server."""
