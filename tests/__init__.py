"""A regular package, since one of the benchmarks' dependencies installs a `tests` that would win over a namespace."""
