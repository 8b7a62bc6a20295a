"""Remove all that the log holds of one id."""

from sqlalchemy.orm import Session

from lunecut.app.prediction_log.parts import parts_of, read_runs
from lunecut.app.prediction_log.reading import LogReader, reading_log
from lunecut.app.prediction_log.runs import keys_of
from lunecut.app.prediction_log.writing import erasure_digest
from lunecut.data.files import arrays
from lunecut.data.rows.ids import id_texts, ids_meant
from lunecut.errors import InvalidInput
from lunecut.store import log
from lunecut.store.database import Database
from lunecut.store.log import OUTCOME_KINDS, PartKind, Span
from lunecut.wire.log import Erased

PARTS_AT_ONCE = 16  # rewritten in one transaction, while the log's writers wait


def erase_id(database: Database, model: str, given: str) -> Erased:
    """Also from rows that are past their time but not yet removed. If it is cut short, a second call finishes it."""
    if (row_id := id_texts([given])[0]) is None:
        raise InvalidInput.of("id", f"{given!r} stands for a missing cell. Give the id to erase.")
    keys = keys_of([row_id])
    with database.writing() as session:
        log.lock_existing_log(session, model)
        log.note_erasure(session, model, erasure_digest(row_id))
    with reading_log(database, model) as reader:
        logged = reader.spellings(reader.holding("predictions", keys, Span()), keys)
        sent = reader.spellings([head for kind in OUTCOME_KINDS for head in reader.holding(kind, keys, Span())], keys)
    own = ids_meant(row_id, logged)
    about_own = (
        [text for text in sent if set(own).intersection(ids_meant(text, logged))] if own else ids_meant(row_id, sent)
    )
    # Outcomes go first, since it takes the predictions to tell which spellings of theirs are meant.
    outcomes = sum(_erase(database, model, kind, about_own) for kind in OUTCOME_KINDS)
    return Erased(predictions=_erase(database, model, "predictions", own), outcomes=outcomes)


def _erase(database: Database, model: str, kind: PartKind, ids: list[str]) -> int:
    counts, clean = [], set[int]()

    def rewrite_some(session: Session) -> None:
        log.lock_log(session, model)
        heads = [head for head in LogReader(session, model).holding(kind, keys_of(ids), Span()) if head.id not in clean]
        for head in heads[:PARTS_AT_ONCE]:
            (run,) = read_runs(session, [head], inputs=True)
            if (is_own := arrays.among(run.texts("id"), ids)).any():
                for part in parts_of(run.where(~is_own), model, kind):
                    clean.add(log.add_part(session, part))
                log.remove_parts(session, [head])
            clean.add(head.id)
            counts.append(int(is_own.sum()))

    while ids:
        before = len(counts)
        database.erase(rewrite_some)
        if len(counts) - before < PARTS_AT_ONCE:
            break
    return sum(counts)
