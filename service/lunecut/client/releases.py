"""How a released model is doing, and replacing it."""

from typing import Any

from lunecut.client.base import path_of
from lunecut.client.datasets import AnyDataset, dataset_id
from lunecut.client.frames import Data, Frame, beside, opened
from lunecut.client.models import Models
from lunecut.errors import Conflict, NotBetter, NotFound
from lunecut.wire.aliases import Alias, AliasEvent, Target
from lunecut.wire.comparison import Comparison, ComparisonQuery, Promotion, PromotionRequest
from lunecut.wire.datasets import Dataset
from lunecut.wire.log import (
    LOG_COLUMNS,
    Erased,
    Log,
    LoggedDataset,
    LoggedPrediction,
    LogSettings,
    OutcomeQuery,
    OutcomesTaken,
    Performance,
)
from lunecut.wire.names import PRODUCTION
from lunecut.wire.paging import Page


class Releases(Models):
    def set_log(self, model: str, **settings: Any) -> Log:
        """Keep the model's predictions from now on. The settings are `keep_days` and `paused`."""
        return self._transport.call(Log, "PUT", path_of("models", model, "log"), LogSettings.checked(settings))

    def log(self, model: str) -> Log:
        return self._transport.call(Log, "GET", path_of("models", model, "log"))

    def delete_log(self, model: str) -> None:
        self._transport.send("DELETE", path_of("models", model, "log"))

    def predictions(self, model: str, **filters: Any) -> Frame:
        """Logged answers with their inputs, by `id`, `request_id`, `version`, `since` and `until`."""
        entries = self._transport.items(LoggedPrediction, path_of("models", model, "predictions"), filters)
        return self._frame(map(_flat, entries), LOG_COLUMNS)

    def erase(self, model: str, id: str) -> Erased:
        """Remove one id's predictions and outcomes from the log."""
        return self._transport.call(Erased, "DELETE", path_of("models", model, "predictions"), query={"id": id})

    def add_outcomes(self, model: str, data: Data, **options: Any) -> OutcomesTaken:
        """True labels: a table with the id and label columns. The options are those of `OutcomeQuery`."""
        query = OutcomeQuery.checked(options).model_dump(exclude_unset=True)
        with opened(data) as file:
            return self._transport.call(OutcomesTaken, "POST", path_of("models", model, "outcomes"), file, query=query)

    def performance(self, model: str, **filters: Any) -> list[Performance]:
        """Each version's metrics on the rows with an outcome, by `version`, `since`, `until` and `every`."""
        path = path_of("models", model, "performance")
        return self._transport.call(Page[Performance], "GET", path, query=filters).items

    def dataset_from_log(self, model: str, **options: Any) -> Dataset:
        """The logged rows that have an outcome. The options are those of `LoggedDataset`."""
        path = path_of("models", model, "log", "dataset")
        return self._transport.call(Dataset, "POST", path, LoggedDataset.checked(options))

    def set_alias(self, model: str, version: int, alias: str = PRODUCTION, force: bool = False, **more: Any) -> Alias:
        """The other keywords are those of `Target`: a `canary` and a `shadow`."""
        path, target = path_of("models", model, "aliases", alias), Target.checked({"version": version, **more})
        return self._transport.call(Alias, "PUT", path, target, query={"force": force})

    def rollback(self, model: str, alias: str = PRODUCTION, to: int | None = None) -> Alias:
        """End the canary, or else go back a version. With `to`, refuse unless it leads there."""
        path = path_of("models", model, "aliases", alias, "rollback")
        return self._transport.call(Alias, "POST", path, query={"to": to})

    def history(self, model: str, alias: str = PRODUCTION) -> list[AliasEvent]:
        return list(self._transport.items(AliasEvent, path_of("models", model, "aliases", alias, "history")))

    def compare(self, model: str, challenger: int, on: AnyDataset | None = None, **options: Any) -> Comparison:
        """Against production, or the version `champion`: on a dataset, or on logged rows from `since` to `until`."""
        asked = ComparisonQuery.checked({"challenger": challenger, "dataset_id": on and dataset_id(on), **options})
        return self._transport.call(Comparison, "GET", path_of("models", model, "comparison"), query=dict(asked))

    def promote(
        self,
        model: str,
        version: int,
        alias: str = PRODUCTION,
        *,
        if_better: bool = False,
        on: AnyDataset | None = None,
        if_version: int | None = None,
        force: bool = False,
        **evidence: Any,
    ) -> Promotion:
        """With `if_better`, raise NotBetter unless the version beats the alias's own, as `compare` finds.

        `on`, `since` and `until` choose the rows, and `metric` and `min_gain` what counts as better.
        """
        evidence |= {"dataset_id": dataset_id(on)} if on else {}
        asked = {"version": version, "if_version": if_version, "evidence": evidence if if_better or evidence else None}
        path = path_of("models", model, "aliases", alias, "promote")
        try:
            return self._transport.call(
                Promotion, "POST", path, PromotionRequest.checked(asked), query={"force": force}
            )
        except NotFound as refusal:
            if refusal.code != "no_alias" or asked["evidence"] is not None or if_version:
                raise
            return Promotion(**dict(self.set_alias(model, version, alias, force)), comparison=None)
        except Conflict as refusal:
            if refusal.code in ("not_better", "no_shared_rows"):
                error = NotBetter(str(refusal))
                error.code = refusal.code
                raise error from None
            raise


def _flat(entry: LoggedPrediction) -> dict[str, Any]:
    own = {name: getattr(entry, name) for name in LOG_COLUMNS}
    own |= {f"probability_{label}": probability for label, probability in entry.probabilities.items()}
    if entry.shadow:
        own |= {f"shadow_{name}": getattr(entry.shadow, name) for name in ("version", "label", "confidence")}
    return beside(own, entry.input)
