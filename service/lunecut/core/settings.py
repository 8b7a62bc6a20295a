"""Every setting, read from `LUNECUT_*` environment variables."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, exc, make_url

from lunecut.core.limits import available_cores
from lunecut.core.options.reading import TableLimits
from lunecut.core.records import first_fault
from lunecut.errors import InvalidInput

ROOT_PATH = re.compile(r"(/[\w~-][\w.~-]*)*", re.ASCII)
SEVERAL_HOSTS = re.compile(r"(\w[\w+]*://(?:[^@]*@)?+)([^/?,]*,[^/?]*)(.*)")
HOST_AND_PORT = re.compile(r"\[?(.*?)\]?(?::(\d+))?")


def _root_path(path: str) -> str:
    if not ROOT_PATH.fullmatch(path := path.rstrip("/")):
        raise ValueError("Give a path such as /lunecut")
    return path


def _split(keys: object) -> object:
    return [key.strip() for key in keys.split(",") if key.strip()] if isinstance(keys, str) else keys


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, TableLimits):
    model_config = SettingsConfigDict(env_prefix="LUNECUT_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr = SecretStr("sqlite:///lunecut-data/lunecut.db")
    api_keys: Keys = []
    predict_keys: Keys = []
    metrics_keys: Keys = []
    root_path: Annotated[str, AfterValidator(_root_path)] = ""
    max_json_bytes: PositiveInt = 4 * 2**20
    request_seconds: PositiveFloat = 30
    keep_alive_seconds: PositiveInt = 620  # Google's load balancer reuses a connection for 600 s, and others for less
    shutdown_notice_seconds: NonNegativeInt = 1
    max_queued_jobs: PositiveInt = 100
    job_seconds: PositiveFloat = 3600
    job_attempts: PositiveInt = 3
    worker_silence_seconds: PositiveFloat = 10
    helper_processes: PositiveInt = min(4, max(2, available_cores()))
    cached_versions: PositiveInt = 100
    log_buffer_bytes: PositiveInt = 256 * 2**20
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            name, reason = str(first_fault(error.errors())).split(":", 1)
            raise InvalidInput(f"LUNECUT_{name.upper()}:{reason}") from None

    def parsed_database_url(self) -> URL:
        """Postgres's `host:port,host:port` goes to the query, where SQLAlchemy takes it."""
        given = self.database_url.get_secret_value()
        try:
            if not (several := SEVERAL_HOSTS.fullmatch(given)) or given.startswith("sqlite"):
                return make_url(given)
            places = [match.groups("") for host in several[2].split(",") if (match := HOST_AND_PORT.fullmatch(host))]
            hosts, ports = map(",".join, zip(*places, strict=True))
            return make_url(several[1] + several[3]).update_query_dict({"host": hosts, "port": ports})
        except (exc.ArgumentError, ValueError):
            example = "postgresql://user:password@host/name"
            raise InvalidInput(f"LUNECUT_DATABASE_URL is not a URL such as {example}.") from None

    @property
    def keys(self) -> list[str]:
        return [key.get_secret_value() for key in (*self.api_keys, *self.predict_keys, *self.metrics_keys)]
