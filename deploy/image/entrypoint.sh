#!/bin/sh
set -eu

if [ ! -w "${TMPDIR:-/tmp}" ]; then
    echo "Lunecut needs a writable /tmp. On a read-only root, add --tmpfs /tmp." >&2
    exit 1
fi

# numba reads a cache only from a folder that it may also write to.
mkdir -p "$NUMBA_CACHE_DIR"
cp -Ru /opt/numba-cache/. "$NUMBA_CACHE_DIR"
exec "$@"
