"""Wrong labels: the report of an edit, and its questions asked in a terminal."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from lunecut.client.commands.common import Json, Label, Options, Source, Url, connected, dataset_of, parse_options
from lunecut.client.commands.display import print_dataset, print_json, print_table, say
from lunecut.errors import Conflict, InvalidInput

if TYPE_CHECKING:
    from lunecut.client.client import Client
    from lunecut.wire.datasets import Dataset
    from lunecut.wire.edits import Edit
    from lunecut.wire.reviews import RankedRow, Review

SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_LETTERS = 20, 6, 30
CHOICES = "[k]eep, [r]emove, re[l]abel, [s]kip, [q]uit, or =CLASS"
ACTIONS = {"k": "keep", "r": "remove", "l": "relabel"}
Ask = Annotated[int, typer.Option(min=0, max=1000, help="First ask about up to this many rows. 50 is about enough.")]


def edit(
    source: Source, options: Options = None, ask: Ask = 0, label: Label = None, url: Url = None, as_json: Json = False
) -> None:
    """Find the wrong labels, and make a dataset without them."""
    with connected(url) as client:
        from lunecut.wire.datasets import UploadQuery
        from lunecut.wire.edits import EditRequest

        reading, asked = parse_options(options, UploadQuery, EditRequest, label=label)
        first = asked | {"report_only": True} if ask else asked
        EditRequest.checked(first)  # before anything is stored
        if ask and (source == "-" or as_json):
            raise InvalidInput("--ask needs standard input and output for its questions. Name a file, without --json.")
        dataset = dataset_of(client, source, reading)
        report = client.edit(dataset, **first)
        if as_json:
            return print_json(report)
        print_dataset(dataset)
        if ask:
            _ask(client, report, ask)
        review = client.review(report) if report.options.decisions is None else None
        _print_suspects(client, dataset, report)
        say("", f"Flagged {(review or report).flagged:,} of {report.rows:,} rows.", *_estimate(review), *report.notes)
        say(f"Review them at {client.url}/#/datasets/{dataset.id}/edit/{report.id}")
        made = client.apply_review(report) if ask and not EditRequest.checked(asked).report_only else report
        return say(*([f"The cleaned dataset is {made.dataset_id}."] if made.dataset_id else []))


def _ask(client: "Client", report: "Edit", count: int) -> None:
    """Each answer is stored at once, and chooses the next question."""
    skipped: set[int] = set()
    for number in range(1, count + 1):
        questions = (row for row in client.questions(report, len(skipped) + 1) if row.row not in skipped)
        if (row := next(questions, None)) is None:
            return
        say("", f"Question {number} of {count}: row {row.row}" + (f", id {row.id}" if row.id else ""))
        print_table(("Column", "Cell"), row.values.items())
        say(f"It is labelled {row.label}, and may be {row.suggested}.")
        if (key := _answer(client, report, row)) == "q":
            return
        if key == "s":
            skipped.add(row.row)
        else:
            say(*_estimate(client.review(report)))


def _answer(client: "Client", report: "Edit", row: "RankedRow") -> str:
    """Asks until it has an answer that the service takes, and returns what was typed."""
    while (key := str(typer.prompt(CHOICES)).strip()) not in ("s", "q"):
        if key not in ACTIONS and not (key.startswith("=") and key[1:]):
            continue
        ruling = {"action": ACTIONS[key]} if key in ACTIONS else {"action": "relabel", "label": key[1:]}
        try:
            client.decide(report, row=row.row, replaces=row.decision and row.decision.revision, **ruling)  # type: ignore[arg-type]
        except InvalidInput as refusal:
            say(str(refusal))
            continue
        except Conflict:
            say("Someone else has just decided that row, and their word stands.")
        break
    return key


def _print_suspects(client: "Client", dataset: "Dataset", report: "Edit") -> None:
    if not (rows := list(islice(client.ranked_rows(report, limit=SHOWN_ROWS), SHOWN_ROWS))):
        return
    names = [name for name in rows[0].values if name not in (dataset.label, dataset.role("id"))][:SHOWN_COLUMNS]
    suspects = (
        (row.row, row.id, row.label, row.suggested, row.score, *(_shortened(row.values[name]) for name in names))
        for row in rows
    )
    say("")
    print_table(("Row", "Id", "Label", "Looks like", "Suspicion", *names), suspects)


def _shortened(cell: object) -> str:
    text = "" if cell is None else str(cell)
    return text if len(text) <= SHOWN_LETTERS else f"{text[: SHOWN_LETTERS - 1]}…"


def _estimate(review: "Review | None") -> list[str]:
    if review is None or (estimate := review.estimate) is None:
        return []
    if not estimate.answers:
        return [f"Up to {estimate.share:.1%} of the labels look wrong. With --ask 50, your answers show how many are."]
    share = f"About {estimate.share:.1%} of the labels are wrong ({estimate.low:.1%} to {estimate.high:.1%})."
    return [share + " More answers would change little." * estimate.settled]
