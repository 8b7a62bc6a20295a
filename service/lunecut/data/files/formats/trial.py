"""Whether calamine can open a workbook in so much memory, found by trying it in a process that has no more.

The binary forms, xls and xlsb, cannot be measured by a search as XML can, and calamine ends its process when memory
runs out. That process runs this file, so it imports nothing of Lunecut.
"""

import io
import resource
import subprocess
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook

PYTHON_BYTES = 2**25  # the interpreter's own
OUT_OF_MEMORY = b"memory allocation of "  # Rust's last words


def opens_within(data: bytes, memory: int) -> bool:
    """True for a damaged file too, which its reader will report."""
    command = [sys.executable, "-P", __file__, str(PYTHON_BYTES + 3 * len(data) + memory)]
    return OUT_OF_MEMORY not in subprocess.run(command, input=data, capture_output=True).stderr


def _open_every_sheet(memory: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    for name in book.sheet_names:
        with suppress(CalamineError):
            book.get_sheet_by_name(name, load_merged_cells=False)


if __name__ == "__main__":
    _open_every_sheet(int(sys.argv[1]))
