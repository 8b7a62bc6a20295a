"""A retry may come after an upgrade."""

import pytest

from lunecut.core.records import Record
from lunecut.errors import InvalidInput
from lunecut.store.idempotency import Idempotency, idempotency_of, once
from lunecut.store.migrate import migrate
from tests.service import open_database


class Earlier(Record):
    steps: int = 1
    name: str = "a"


class Later(Record):
    name: str = "b"
    novelty: bool = False
    steps: int = 1


def test_a_key_outlasts_new_options_and_other_defaults(tmp_path):
    with open_database(f"sqlite:///{tmp_path}/db") as database:
        migrate(database)
        assert database.write(once, idempotency_of("key", "train", Earlier(steps=2)), lambda: "first") == "first"
        assert database.write(once, idempotency_of("key", "train", Later(steps=2)), lambda: "second") == "first"
        with pytest.raises(InvalidInput, match="different request"):
            database.write(once, idempotency_of("key", "train", Later(steps=3)), lambda: "second")


def test_a_key_that_the_last_release_stored_still_does_its_work_once(tmp_path):
    with open_database(f"sqlite:///{tmp_path}/db") as database:
        migrate(database)
        database.write(once, Idempotency("key", "0" * 64), lambda: "first")
        assert database.write(once, idempotency_of("key", "train", Later()), lambda: "second") == "first"
