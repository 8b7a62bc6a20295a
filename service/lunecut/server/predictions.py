"""A prediction, from its question and body to the reply: on the event loop if it is light, and else in a helper."""

import re
from contextlib import nullcontext
from random import random
from tempfile import TemporaryFile
from typing import IO

import numpy as np
from starlette.types import Receive

from lunecut.app.prediction_log.spool import Spool, Stream
from lunecut.server import tasks
from lunecut.server.bodies import Reply, receive_body, while_connected
from lunecut.server.prediction_request import Delegated, Question, inference_reply, is_sent_as_json, json_bytes_of
from lunecut.server.service import Service
from lunecut.serving.answers import CanarySplit, new_answerer
from lunecut.serving.catalog import Lineup
from lunecut.serving.formats.open_inference import WITH_PROBABILITIES, answer_tensors
from lunecut.serving.formats.rows import answer_rows, holds_rows
from lunecut.serving.loaded import LoadedVersion

INLINE_BYTES = 2**20  # a larger body would hold the event loop for more than a few milliseconds
INLINE_WORK = 750_000  # about as many array cells as numpy gets through in 4 ms
# To hand a version with this many listed words and categories to a helper adds some 10 ms, so the loop keeps more work.
BULKY_ENTRIES, BULKY_WORK = 50_000, 8 * INLINE_WORK
INLINE_WEIGHTS = 100_000  # a version's first explanation lays all of them out
FIRST_SIZE = re.compile(rb'"shape"\s*:\s*\[\s*(\d{1,15})')


async def predict(
    service: Service, question: Question, headers: dict[bytes, bytes], receive: Receive, request_id: bytes
) -> Reply:
    lineup = await service.catalog.lineup(question.model, question.selector)
    body = await receive_body(receive, headers, INLINE_BYTES, service.limits.body_bytes, "LUNECUT_MAX_UPLOAD_BYTES")
    if isinstance(body, bytes) and is_light(service, question, lineup, headers, body):
        return predict_now(service, question, lineup, headers, body, request_id)
    with nullcontext() if isinstance(body, bytes) else body:
        return await while_connected(receive, _delegate(service, question, lineup, headers, body, request_id))


def predict_now(
    service: Service, question: Question, lineup: Lineup, headers: dict[bytes, bytes], body: bytes, request_id: bytes
) -> Reply:
    versions, split, streams = _draw(service, question, lineup)
    listener = service.prediction_log.listener(streams, request_id) if streams else None
    answerer = new_answerer(versions[0], split, question.extras, listener)
    if question.is_infer:
        return inference_reply(*answer_tensors(answerer, body, json_bytes_of(headers), service.limits))
    return Reply(answer_rows(answerer, body, service.limits))


def _draw(
    service: Service, question: Question, lineup: Lineup
) -> tuple[list[LoadedVersion], CanarySplit | None, dict[int, Stream] | None]:
    """The versions that answer, how a canary among them takes its ids, and where their rows are recorded."""
    version, canary, share, shadow, is_logged = lineup
    split = None
    if canary:
        is_drawn = random() < share
        if version.id_column or canary.id_column:
            split = CanarySplit(canary, share, is_drawn)
        elif is_drawn:
            version = canary
    versions = [version, split.canary] if split else [version]
    is_recorded = question.is_recorded and (is_logged or shadow)
    return versions, split, service.prediction_log.streams(versions, shadow, is_logged) if is_recorded else None


def is_light(service: Service, question: Question, lineup: Lineup, headers: dict[bytes, bytes], body: bytes) -> bool:
    """Whether the event loop may answer. It is judged from the body's size and commas, before anything is parsed."""
    if not (question.is_infer or holds_rows(lineup.version, body, is_sent_as_json(headers))):
        return False
    json_bytes, most_rows = json_bytes_of(headers) if question.is_infer else None, service.limits.rows
    version, canary, extras = lineup.version, lineup.canary, question.extras
    explains = extras.explain or extras.reasons > 0
    rows = len(body) // len(version.names) // (2 if json_bytes is None else 1)  # at most, by the least size of a cell
    if not (canary or explains) and rows <= most_rows and rows * version.most_work <= INLINE_WORK:
        return True
    versions = [version, canary] if canary else [version]
    if explains and any(each.walker.weights.size > INLINE_WEIGHTS for each in versions):
        return False
    if json_bytes is None:  # a comma follows each cell
        rows = (int(np.count_nonzero(np.frombuffer(body, np.uint8) == ord(","))) + 1) // len(version.names)
    else:
        rows = max(map(int, FIRST_SIZE.findall(body, 0, json_bytes)), default=rows)
    work = sum(map((WITH_PROBABILITIES if question.is_infer else extras).row_work, versions))
    most_work = BULKY_WORK if version.entries > BULKY_ENTRIES else INLINE_WORK
    return rows <= most_rows and (rows <= 1 or rows * work <= most_work)


async def _delegate(
    service: Service,
    question: Question,
    lineup: Lineup,
    headers: dict[bytes, bytes],
    body: bytes | IO[bytes],
    request_id: bytes,
) -> Reply:
    versions, split, streams = _draw(service, question, lineup)
    recording = service.prediction_log.recording(streams, request_id) if streams else None
    work = Delegated([each.parcel for each in versions], split[1:] if split else None, question, headers, recording)
    spool = Spool(TemporaryFile() if recording else None)  # noqa: SIM115
    try:
        (reply, counts, recorded), output = await service.delegate_writing(
            tasks.predictions.answer, work, body, spool.file, needs_database=False
        )
    except BaseException:
        spool.close()
        raise
    for each, (own, omitted) in zip(versions, counts, strict=True):
        each.traffic.merge(own)
        each.omitted |= omitted
    if streams:
        service.prediction_log.adopt(spool, recorded, streams)
    return Reply(output, reply.content_type, reply.headers)
