"""A file that comes as the body itself, or in a multipart form."""

from functools import partial
from io import BytesIO
from typing import IO, Any, NamedTuple

from python_multipart import create_form_parser
from python_multipart.exceptions import FormParserError

from lunecut.errors import InvalidInput
from lunecut.server.bodies import chunks_of


class Upload(NamedTuple):
    file: IO[bytes]
    file_name: str | None
    fields: list[tuple[str, str]]


def unwrap(body: bytes | IO[bytes], content_type: bytes) -> Upload:
    sent = BytesIO(body) if isinstance(body, bytes) else body
    if not content_type.lower().startswith(b"multipart/form-data"):
        return Upload(sent, None, [])
    fields: list[Any] = []
    files: list[Any] = []
    ends: list[bool] = []
    try:
        in_memory: Any = {"MAX_MEMORY_FILE_SIZE": 2**62}
        parser = create_form_parser({"Content-Type": content_type}, fields.append, files.append, config=in_memory)
        parser.on_end = partial(ends.append, True)
        for chunk in chunks_of(sent):
            parser.write(chunk)
        parser.finalize()
    except (FormParserError, ValueError) as error:
        raise InvalidInput(f"The multipart form cannot be read: {error}.") from None
    if not ends:
        raise InvalidInput("The multipart form is cut short. Send it again.")
    if [file.field_name for file in files] != [b"file"]:
        raise InvalidInput("The form needs exactly one file, in a field named `file`.")
    pairs = [(_text(field.field_name), _text(field.value)) for field in fields if field.value]
    files[0].file_object.seek(0)
    return Upload(files[0].file_object, _text(files[0].file_name), pairs)


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")
