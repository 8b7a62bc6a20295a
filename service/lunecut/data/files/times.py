from lunecut.data.cells.times import unripe_rows as unripe_rows
