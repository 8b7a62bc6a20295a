"""What the service does, with no HTTP in it.

A function that a request hands to a helper process takes the settings first. Only helpers import those modules, which
load pyarrow, and the server names them through `server/tasks.py`. It does load the module of each class in a result, so
those must come from elsewhere.
"""
