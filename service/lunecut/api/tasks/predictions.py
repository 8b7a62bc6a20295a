"""Predictions from a table file, or from a body too large for the event loop."""

from typing import IO
from urllib.parse import urlencode

import numpy as np

from lunecut.api.bodies import whole
from lunecut.api.predictions import Call, Wishes, answer_in_memory
from lunecut.api.tasks.forms import unwrap
from lunecut.errors import InvalidInput
from lunecut.features.columns import Categories
from lunecut.features.schema import raw_matrix
from lunecut.records import Floats, Integers
from lunecut.serving.loaded import LoadedVersion, Reply, StoredVersion
from lunecut.serving.rows import Extras, reply_with_json
from lunecut.settings import Settings
from lunecut.tables.reader import read_for_prediction
from lunecut.tables.table import Unlabelled
from lunecut.tables.writing import csv_chunks

MAX_HEADER_BYTES = 2000  # nginx by default has 4 kB for all of a reply's headers


def answer(
    settings: Settings,
    stored: StoredVersion,
    call: Call,
    wishes: Wishes,
    headers: dict[bytes, bytes],
    body: bytes | IO[bytes],
    output: IO[bytes],
) -> tuple[Reply, Integers]:
    """Write the reply's body to `output`. Returns the rest of the reply, and the traffic for the parent to count."""
    version = LoadedVersion(stored, shares_a_loop=False)
    data = whole(body)
    if (reply := answer_in_memory(version, call, wishes, headers, data)) is None:
        upload = unwrap(data, headers.get(b"content-type", b""))
        if upload.fields:
            raise InvalidInput(f"Put {upload.fields[0][0][:40]!r} in the query string, not in the form.")
        table = read_for_prediction(upload.data, version.features, stored.reading, wishes.reading, settings)
        raw = raw_matrix(version.features, table.features())
        if b"text/csv" in headers.get(b"accept", b""):
            reply = _reply_with_csv(version, table, raw, wishes.extras)
        else:
            reply = reply_with_json(version, raw, wishes.extras)
    output.write(whole(reply.body))
    version.traffic.settle()
    return reply._replace(body=b""), version.traffic.counts


def _reply_with_csv(version: LoadedVersion, table: Unlabelled, raw: Floats, extras: Extras) -> Reply:
    if extras.explain:
        raise InvalidInput("Explanations do not fit in a CSV. Ask for application/json.")
    margins, steps = version.walk(raw)
    calibrator = version.walker.calibrator
    columns = {
        "label": Categories(version.walker.labels[steps], version.classes),
        "confidence": calibrator.confidence(margins, steps),
        "step": steps,
        "version": np.full(len(steps), version.version),
    }
    if extras.probabilities:
        names = (f"probability_{label}" for label in version.classes)
        columns |= zip(names, calibrator.probabilities(margins, steps).T, strict=True)
    unseen = urlencode(version.cells.unseen(raw)).encode()
    if len(unseen) > MAX_HEADER_BYTES:
        unseen = unseen[:MAX_HEADER_BYTES].rpartition(b"&")[0]
    headers = ((b"lunecut-unseen", unseen),) if unseen else ()
    return Reply(b"".join(csv_chunks(table, columns)), b"text/csv; charset=utf-8", headers)
