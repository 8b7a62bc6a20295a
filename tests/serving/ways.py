"""A body is answered at once on the event loop, or in blocks by a helper. Both ways must agree."""

import json
from io import BytesIO
from unittest.mock import patch

import pytest

from lunecut.core.settings import Settings
from lunecut.errors import InvalidInput
from lunecut.serving.answers import Answerer, Extras
from lunecut.serving.formats import open_inference as inference
from lunecut.serving.formats import rows
from lunecut.serving.formats.blocks import Limits

LIMITS = Limits.of(Settings())


def at_once_rows(version, body):
    return rows.answer_rows(Answerer(version, Extras()), body, LIMITS)


def at_once_tensors(version, body, header_length):
    return inference.answer_tensors(Answerer(version, Extras()), body, header_length, LIMITS)[0]


def in_blocks(stream, version, *arguments):
    output = BytesIO()
    with patch("lunecut.serving.formats.blocks.BLOCK_BYTES", max(7, len(arguments[0]) // 5)):
        stream(Answerer(version, Extras()), *arguments, LIMITS, output)
    return json.loads(output.getvalue(), parse_float=lambda text: pytest.approx(float(text)))


def both_ways(at_once, stream, *arguments):
    try:
        reply = at_once(*arguments)
    except InvalidInput as refusal:
        with pytest.raises(InvalidInput) as again:
            in_blocks(stream, *arguments)
        raise again.value if hasattr(refusal, "row") else refusal from None
    assert json.loads(reply) == in_blocks(stream, *arguments)
    return reply


def answer_rows(version, body):
    return both_ways(at_once_rows, rows.stream_rows, version, body)


def answer_tensors(version, body, header_length):
    return both_ways(at_once_tensors, inference.stream_tensors, version, body, header_length)
