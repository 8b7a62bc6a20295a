"""The commands that talk to a running service. Child processes import them too, so they load the client late."""
