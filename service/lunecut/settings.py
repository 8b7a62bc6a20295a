"""Every setting, read from `LUNECUT_*` environment variables."""

import os
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from lunecut.errors import InvalidInput
from lunecut.options.limits import TableLimits
from lunecut.records import first_fault


def _split(keys: object) -> object:
    return [key.strip() for key in keys.split(",") if key.strip()] if isinstance(keys, str) else keys


Keys = Annotated[list[SecretStr], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings, TableLimits):
    model_config = SettingsConfigDict(env_prefix="LUNECUT_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr = SecretStr("sqlite:///lunecut-data/lunecut.db")
    api_keys: Keys = []
    predict_keys: Keys = []
    metrics_keys: Keys = []
    max_json_bytes: PositiveInt = 4 * 2**20
    max_queued_jobs: PositiveInt = 100
    job_seconds: PositiveFloat = 3600
    job_attempts: PositiveInt = 3
    worker_silence_seconds: PositiveFloat = 10
    helper_processes: PositiveInt = min(4, max(2, os.cpu_count() or 1))
    cached_versions: PositiveInt = 100
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            name, reason = first_fault(error.errors()).split(":", 1)
            raise InvalidInput(f"LUNECUT_{name.upper()}:{reason}") from None

    @property
    def keys(self) -> list[str]:
        return [key.get_secret_value() for key in (*self.api_keys, *self.predict_keys, *self.metrics_keys)]
