"""Reading a file and packing it for storage, against pandas reading the same bytes.

python -m benchmarks.reading [--megabytes 100] [--only NAME ...] [--data DIR]
"""

import argparse
import gzip
import io
import multiprocessing
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.common import peak_megabytes, timed
from lunecut.core.options.reading import ReadOptions, TableLimits
from lunecut.data.files.parts import to_parts
from lunecut.data.files.reader import read_table

REPEATS = 3


def measurements(rows, columns=20, digits=16):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns)).round(digits)).add_prefix("x")
    return frame.assign(label=rng.integers(3, size=rows))


def customers(rows):
    rng = np.random.default_rng(0)
    numbers = {f"count{index}": rng.integers(1000, size=rows) for index in range(4)}
    amounts = {f"amount{index}": rng.gamma(2, 500, rows).round(2) for index in range(4)}
    words = {f"word{index}": rng.choice(["north", "south", "east", "west", "abroad"], rows) for index in range(4)}
    joined = (np.datetime64("2020-01-01") + rng.integers(2000, size=rows)).astype(str)
    ids = [f"C{row:08}" for row in range(rows)]
    frame = pd.DataFrame({"id": ids, **numbers, **amounts, **words, "joined": joined})
    frame.loc[rng.random(rows) < 0.05, "amount0"] = np.nan
    return frame.assign(label=rng.choice(["yes", "no"], rows))


def answers(rows, columns):
    cells = np.random.default_rng(0).choice(["yes", "no", "maybe"], (rows, columns))
    return pd.DataFrame(cells).add_prefix("q").rename(columns={"q0": "label"})


def csv_case(make, reading=None, **form):
    shared = {key: form[key] for key in form.keys() & {"sep", "decimal"}}
    return lambda size, path: make(size).to_csv(path, index=False, **form), partial(pd.read_csv, **reading or shared)


def narrow(size):
    return measurements(size // 385)


def mixed(size):
    return customers(size // 92)


CASES = {
    "numbers": csv_case(narrow),
    "mixed": csv_case(mixed),
    "small": csv_case(lambda size: customers(500)),
    "wide numbers": csv_case(lambda size: measurements(size // 11_100, 1500, 4)),
    "wide text": csv_case(lambda size: answers(size // 6500, 1500)),
    "decimal commas": csv_case(mixed, sep=";", decimal=",", na_rep="NA"),
    "all quoted": csv_case(mixed, quoting=1),
    "spaces": csv_case(narrow, {"sep": r"\s+"}, sep=" "),
    "gzip": csv_case(mixed, {"compression": "gzip"}, compression={"method": "gzip", "compresslevel": 1}),
    "parquet": (lambda size, path: mixed(size).to_parquet(path), pd.read_parquet),
    "json": (lambda size, path: mixed(size // 3).to_json(path, orient="records"), pd.read_json),
    "json lines": (
        lambda size, path: mixed(size // 3).to_json(path, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "xlsx": (
        lambda size, path: mixed(size // 50).to_excel(path, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}


def store(data):
    table = read_table(data, ReadOptions(label="label"), TableLimits())
    return table.digest(), [part.data for part in to_parts(table)]


def compare(path, peer):
    """Our seconds, the peer's, and the megabytes that our first run added to the process, file included."""
    pa.set_cpu_count(1)
    store(b"x,label\n1,a\n")
    Path("/proc/self/clear_refs").write_text("5")  # the peak counts from here
    before = peak_megabytes()
    data = path.read_bytes()
    store(data)
    memory = peak_megabytes() - before
    runs = [(timed(store, data)[1], timed(peer, io.BytesIO(data))[1]) for _ in range(REPEATS)]
    return *np.min(runs, axis=0), memory


def report(name, path, peer):
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        ours, theirs, memory = fresh.apply(compare, (path, peer))
    size = path.stat().st_size / 2**20
    print(f"| {name} | {size:.2f} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} | {memory:.0f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--data", type=Path, help="a folder of NAME.csv[.gz] tables with a `label` column")
    arguments = parser.parse_args()
    print("| File | MiB | Lunecut, s | pandas, s | Ratio | Peak MiB |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.xlsx"  # pandas wants this ending to write a workbook, and ignores it otherwise
        for source in sorted(arguments.data.glob("*.csv*")) if arguments.data else ():
            path.write_bytes(gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes())
            report(source.name.split(".")[0], path, pd.read_csv)
        for name in () if arguments.data else arguments.only:
            write, peer = CASES[name]
            write(int(arguments.megabytes * 2**20), path)
            report(name, path, peer)


if __name__ == "__main__":
    main()
