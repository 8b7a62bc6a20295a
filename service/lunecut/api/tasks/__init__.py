"""Work that a request hands to a child process. Only children import these modules, which load pyarrow."""
