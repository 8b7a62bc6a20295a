"""Points become edges. `graph` is the way in, and `region` defines which pairs are joined."""
