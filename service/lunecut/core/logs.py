"""One JSON object a line on standard error, with secrets blanked."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from lunecut.core.settings import Settings
from lunecut.errors import Unavailable

logger = logging.getLogger("lunecut")
SECRET_PREFIX = "lunecut_"  # lets logs and secret scanners tell a key
NAMED_KEY = re.compile(SECRET_PREFIX + r"[\w-]{43}")


class JsonLines(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__()
        self.secrets = sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        entry = {"message": record.getMessage(), **getattr(record, "fields", {})}
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        head = {"time": datetime.fromtimestamp(record.created, UTC).isoformat(), "level": record.levelname}
        return json.dumps(head | {"logger": record.name} | {key: self._blank(value) for key, value in entry.items()})

    def _blank(self, value: Any) -> Any:
        if isinstance(value, str):
            for secret in self.secrets:
                value = value.replace(secret, "***")
            value = NAMED_KEY.sub("***", value)
        return value


def configure_logs(settings: Settings) -> None:
    url = settings.parsed_database_url()
    passwords = [url.password, *url.normalized_query.get("password", ())]
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines([*settings.keys, *filter(None, passwords)]))
    logging.basicConfig(
        handlers=[handler], level=max(logging.WARNING, logging.getLevelName(settings.log_level)), force=True
    )
    logging.captureWarnings(True)
    logger.setLevel(settings.log_level)


def log(message: str, *, level: int = logging.INFO, error: BaseException | None = None, **fields: object) -> None:
    logger.log(level, message, exc_info=error, extra={"fields": fields})


async def repeat(work: Callable[[], Awaitable[None]], seconds: float, failure: str) -> None:
    """For ever, with a pause before each round. Whatever a round raises is logged, unless it is an outage."""
    while True:
        await asyncio.sleep(seconds)
        try:
            await work()
        except (Unavailable, TimeoutError):
            pass  # the next round tries again
        except Exception as error:
            log(failure, level=logging.ERROR, error=error)
