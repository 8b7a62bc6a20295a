"""The client whole, and its calls on keys."""

from collections.abc import Sequence
from itertools import islice

from lunecut.client.base import path_of
from lunecut.client.releases import Releases
from lunecut.wire.keys import AuditEntry, IssuedKey, Key, NewKey, Role


class Client(Releases):
    """A Lunecut service. Calls are retried safely, jobs are waited for, and a refusal raises a `LunecutError`."""

    def create_key(
        self, name: str, role: Role, models: Sequence[str] | None = None, datasets: Sequence[str] | None = None
    ) -> IssuedKey:
        new = NewKey.checked({"name": name, "role": role, "models": models, "datasets": datasets})
        return self._transport.call(IssuedKey, "POST", "/keys", new, is_repeatable=False)

    def api_keys(self) -> list[Key]:
        return list(self._transport.items(Key, "/keys"))

    def revoke_key(self, name: str) -> None:
        self._transport.send("DELETE", path_of("keys", name))

    def audit(self, author: str | None = None, limit: int | None = None) -> list[AuditEntry]:
        """The requests that wrote something, newest first."""
        return list(islice(self._transport.items(AuditEntry, "/audit", {"author": author}), limit))
