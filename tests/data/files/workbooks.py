"""The least that makes a workbook in Excel's two binary forms. A sheet is given as {(row, column): number or text}."""

import io
import struct
import zipfile

SECTOR, CHAIN_END, FREE = 4096, 0xFFFFFFFE, 0xFFFFFFFF


def archive(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return saved.getvalue()


def shared_texts(cells):
    texts = dict.fromkeys(cell for cell in cells.values() if isinstance(cell, str))
    return {text: number for number, text in enumerate(texts)}


def xls(cells):
    def record(kind, layout, *fields, rest=b""):
        body = struct.pack(f"<{layout}", *fields) + rest
        return struct.pack("<HH", kind, len(body)) + body

    def part(kind, *records):
        return b"".join([record(0x809, "HH12x", 0x600, kind), *records, record(0xA, "")])

    def book(sheet_offset):
        listed = b"".join(struct.pack("<HB", len(text), 0) + text.encode("latin-1") for text in texts)
        sheet_name = record(0x85, "IHBB", sheet_offset, 0, 1, 0, rest=b"s")
        return part(0x5, sheet_name, record(0xFC, "II", len(texts), len(texts), rest=listed))

    texts = shared_texts(cells)
    written = (
        record(0xFD, "HHHI", *place, 0, texts[cell]) if cell in texts else record(0x203, "HHHd", *place, 0, cell)
        for place, cell in cells.items()
    )
    return compound_file(book(len(book(0))) + part(0x10, *written))


def compound_file(stream):
    """The header, the table of sectors, the directory, and then the one stream."""

    def entry(name, kind, child, start, size):
        fields = name.encode("utf-16-le"), 2 * len(name) + 2, kind, FREE, FREE, child, start, size
        return struct.pack("<64sHBx3I36xIQ", *fields)

    sectors = len(stream) // SECTOR + 1
    header = struct.pack(
        "<8s16x5H6x9I",
        bytes.fromhex("d0cf11e0a1b11ae1"),
        62,
        4,
        0xFFFE,
        12,
        6,
        1,
        1,
        1,
        0,
        SECTOR,
        CHAIN_END,
        0,
        CHAIN_END,
        0,
    )
    chain = struct.pack(f"<{sectors + 2}I", 0xFFFFFFFD, CHAIN_END, *range(3, sectors + 2), CHAIN_END)
    directory = entry("Root Entry", 5, 1, CHAIN_END, 0) + entry("Workbook", 2, FREE, 2, sectors * SECTOR)
    head = (header + bytes(4)).ljust(512, b"\xff").ljust(SECTOR, b"\0")
    return head + chain.ljust(SECTOR, b"\xff") + directory.ljust(SECTOR, b"\0") + stream.ljust(sectors * SECTOR, b"\0")


def xlsb(cells):
    def varying(number):
        return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varying(number // 128)

    def record(kind, layout="", *fields, texts=()):
        body = struct.pack(f"<{layout}", *fields)
        body += b"".join(struct.pack("<I", len(text)) + text.encode("utf-16-le") for text in texts)
        return varying(kind) + varying(len(body)) + body

    texts = shared_texts(cells)
    listed = [record(159, "II", len(texts), len(texts)), *(record(19, "x", texts=[text]) for text in texts)]
    sheet = [record(129), record(148, "16x"), record(145)]
    for (row, column), cell in cells.items():
        sheet.append(record(0, "I21x", row))
        sheet.append(record(7, "I4xI", column, texts[cell]) if cell in texts else record(5, "I4xd", column, cell))
    link = '<Relationships><Relationship Id="r" Target="worksheets/s.bin"/></Relationships>'
    return archive(
        {
            "xl/workbook.bin": record(156, "II", 0, 1, texts=["r", "s"]) + record(144) + record(132),
            "xl/_rels/workbook.bin.rels": link,
            "xl/sharedStrings.bin": b"".join(listed),
            "xl/worksheets/s.bin": b"".join([*sheet, record(146)]),
        }
    )
