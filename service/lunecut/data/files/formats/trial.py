"""A program that opens the workbook on its standard input, in no more memory than its argument gives.

calamine lays a sheet out as a full rectangle, with its own copy of each text. So one far-off cell, or one long text
that many cells share, could take all memory, and that ends the process. This one imports nothing of Lunecut.
"""

import io
import resource
import sys
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

if __name__ == "__main__":
    memory = int(sys.argv[1]) + int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    for name in book.sheet_names:
        try:
            book.get_sheet_by_name(name, load_merged_cells=False)
        except CalamineError as error:
            sys.stderr.write(str(error))
