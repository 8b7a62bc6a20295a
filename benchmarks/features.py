"""Every feature as a call on one table, through HTTP, the client and Python."""

from functools import cached_property, partial

import numpy as np

from benchmarks.bodies import array_rows, binary_tensors, cells, json_tensor, named_rows
from benchmarks.shapes import ROLES, saved
from lunecut import AsymmetricClassifier, SkeletonEditor, beta_skeleton, load_model
from lunecut.wire.names import PARQUET
from tests.service import new_name

CSV = {"Accept": "text/csv"}
FLAGGING = {"class": "c1", "min_recall": 0.5}
SCALE = {"class": "c0", "score": 600, "odds": 50, "double": 40}
QUERY = {"dialect": "duckdb", "table": "rows", "reasons": 3}


def nothing():
    return None


class Features:
    """Each generator yields a feature's name, a call that prepares its input untimed, and the call to time."""

    def __init__(self, server, client, table, later):
        self.server, self.client, self.table, self.later, self.name = server, client, table, later, new_name()
        self.roles = {role: column for role, column in ROLES.items() if column in table}
        self.sent = table.drop(columns="label")
        self.keys = [self.roles[role] for role in ("id", "group") if role in self.roles]
        self.rows = self.sent.drop(columns=self.keys)
        self.number = self.rows.select_dtypes("number").columns[0]
        self.dataset_id = self.upload(saved(table, "CSV"))
        self.version = f"/models/{self.name}/versions/1"

    def all(self, objectives):
        for features in (self.files(), self.editing(), self.training(objectives), self.judging(), self.predicting()):
            yield from features
        yield from self.through_the_client()
        yield from self.logging() if "id" in self.roles else ()
        yield from self.in_python()

    @cached_property
    def edit_id(self):
        return self.server.edit(self.dataset_id)["edit_id"]

    @cached_property
    def trained(self):
        return self.server.train(self.name, self.dataset_id, scale=SCALE)

    @cached_property
    def redecided(self):
        return self.trained and self.server.call("POST", f"{self.version}/decisions", {"decision": FLAGGING})

    @cached_property
    def later_id(self):
        rng, rows = np.random.default_rng(0), len(self.later)
        later = self.later.assign(region=rng.choice(list("ABCDEFGHIJ"), rows), old_score=rng.random(rows))
        return self.redecided and self.upload(saved(later, "CSV"))

    @cached_property
    def model(self):
        return self.trained and load_model(self.server.send("GET", f"{self.version}/export").content)

    @cached_property
    def editor(self):
        return SkeletonEditor().fit(self.rows, self.table.label)

    @cached_property
    def classifier(self):
        return AsymmetricClassifier().fit(self.rows, self.table.label)

    def upload(self, content):
        return self.server.upload(content, label="label", **self.roles)["id"]

    def get(self, path, headers=None, **query):
        return lambda _: self.server.send("GET", path, headers=headers, **query).raise_for_status()

    def train(self, name=None, **options):
        return lambda _: self.server.train(name or new_name(), self.dataset_id, **options)

    def files(self):
        for form in ("CSV", "gzipped CSV", "Parquet", "JSON", "JSON Lines", "ARFF", "xlsx"):
            most = 200_000 // self.table.shape[1] if form == "xlsx" else None  # writing a workbook is slow
            yield f"upload {form}", partial(saved, self.table[:most], form), self.upload
        rows = f"/datasets/{self.dataset_id}/rows"
        yield "download CSV", nothing, self.get(rows, CSV)
        yield "download Parquet", nothing, self.get(rows, {"Accept": PARQUET})
        yield "a page of rows", nothing, self.get(rows)

    def editing(self):
        def edit():
            return self.edit_id

        def answer_five(edit_id):
            for _ in range(5):
                for row in self.client.questions(edit_id, 1):
                    self.client.decide(edit_id, "keep", row=row.row)

        yield "edit auto", nothing, lambda _: edit()
        yield "edit vote", nothing, lambda _: self.server.edit(self.dataset_id, rule="vote")
        yield "edit report CSV", edit, lambda edit_id: self.get(f"/edits/{edit_id}/rows", CSV)(None)
        yield "ask and answer 5 questions", edit, answer_five
        yield "the changes that follow", edit, lambda edit_id: self.get(f"/edits/{edit_id}/changes")(None)
        yield "apply a review", edit, lambda edit_id: self.client.apply_review(edit_id, "relabel")
        yield "plot the skeleton", nothing, self.get(f"/datasets/{self.dataset_id}/plot")

    def training(self, objectives):
        def without_a_table():
            step = self.redecided and self.server.call("GET", self.version)["steps"][0]
            return [{"step": 0, "feature": table["feature"]} for table in step["scorecard"][1:2]]

        rising = {"class": "c1", "rises_with": [self.number]}
        yield "train auto, with a scale", nothing, lambda _: self.trained
        yield "another decision", lambda: self.trained, lambda _: self.redecided
        yield "train monotone, with a decision", nothing, self.train(decision=FLAGGING, monotone=rising)
        yield "train with `otherwise`", nothing, self.train(decision={"min_accuracy": 0.9, "otherwise": "a person"})
        yield "train with `max_tables=300`", nothing, self.train(max_tables=300)
        yield "train `from_version`", lambda: self.redecided, self.train(self.name, from_version=1)
        yield "train with `set`", without_a_table, lambda gone: self.train(self.name, from_version=1, set=gone)(None)
        for objective in ("distance", "count", "entropy")[:objectives]:
            yield f"train strict {objective}", nothing, self.train(strategy="strict", objective=objective)

    def judging(self):
        client, name, version = self.client, self.name, self.version
        outside = {"champion_column": "old_score", "class": "c1"}
        for feature, call in {
            "read a version": self.get(version),
            "evaluate": lambda later: client.evaluate(name, later, 1),
            "evaluate `by` 10 groups": lambda later: client.evaluate(name, later, 1, by="region"),
            "the curve of decisions": lambda _: client.decisions(name, 1, label="c1"),
            "compare on a dataset": lambda later: client.compare(name, 2, on=later),
            "compare with a column of scores": lambda later: client.compare(name, 1, on=later, **outside),
            "drift of a dataset": lambda later: client.drift(name, 1, on=later),
            **{
                f"export {form}": self.get(f"{version}/export", format=form) for form in ("json", "text", "sql", "onnx")
            },
            "export a query with reasons": self.get(f"{version}/export", format="sql", **QUERY),
            "plot the steps": self.get(f"{version}/plot"),
        }.items():
            yield feature, lambda: self.later_id, call

    def predicting(self):
        def post(path, **query):
            send = partial(self.server.http.post, path, params=query)
            return lambda body: send(content=body[0], headers=body[1]).raise_for_status()

        def in_order(encode, step=1):
            """The features alone, for a form that has no names."""
            return lambda: encode(self.sent[self.model.features][::step])

        def as_file():
            return self.trained and (saved(self.table, "CSV"), CSV)

        predict, infer = f"/api/v1/models/{self.name}/predict", f"/v2/models/{self.name}/infer"
        yield "predict named rows", lambda: self.trained and named_rows(self.sent), post(predict)
        yield "predict arrays", in_order(array_rows), post(predict)
        yield "predict arrays with 3 reasons", in_order(array_rows), post(predict, reasons=3)
        yield "predict a file", as_file, post(predict)
        yield "predict a file with 3 reasons", as_file, post(predict, reasons=3)
        yield "predict /v2 JSON", in_order(json_tensor), post(infer)
        yield "predict /v2 binary", in_order(binary_tensors), post(infer)
        yield "explain a tenth", in_order(array_rows, 10), post(predict, explain=True)

    def through_the_client(self):
        def frame():
            return self.trained and self.sent

        predict = partial(self.client.predict, self.name)
        yield "client upload", nothing, lambda _: self.client.upload(self.table, **self.roles)
        yield "client rows", nothing, lambda _: self.client.rows(self.dataset_id)
        yield "client suspects", lambda: self.edit_id, self.client.suspects
        yield "client predict a frame", frame, partial(predict, probabilities=True)
        yield "client predict with 3 reasons", frame, partial(predict, reasons=3)
        yield "client predict dicts", lambda: cells(frame()).to_dict("records"), predict
        yield "client explain a tenth", lambda: frame()[::10], partial(self.client.explain, self.name)

    def logging(self):
        def turn_on():
            return self.redecided and client.set_log(name) and client.set_alias(name, 1, shadow=2)

        client, name, (id_column, _), time = self.client, self.name, self.keys, self.roles["time"]
        for feature, call in {
            "log and shadow a frame": lambda _: (client.predict(name, self.sent), client.predictions(name, id="O1")),
            "add outcomes": lambda _: client.add_outcomes(name, self.table[[id_column, "label"]][::2]),
            "add outcomes with times": lambda _: client.add_outcomes(name, self.table[[id_column, time, "label"]]),
            "performance": lambda _: client.performance(name),
            "compare on the log": lambda _: client.compare(name, 2),
            "drift of the log": lambda _: client.drift(name, 1),
            "client logged predictions": lambda _: client.predictions(name),
            "the 100 least sure": lambda _: client.predictions(name, least_sure=100),
            "a dataset from the log": lambda _: client.dataset_from_log(name),
            "erase an id": lambda _: client.erase(name, "O1"),
        }.items():
            yield feature, turn_on, call

    def in_python(self):
        def points():
            return self.rows.select_dtypes("number").dropna().drop_duplicates()

        def answer_five(editor):
            for _ in range(5):
                for question in editor.questions(1):
                    editor.decide(question["row"], "keep")

        def refit(earlier):
            return AsymmetricClassifier(from_version=earlier.model_).fit(self.rows, self.table.label)

        yield "Python skeleton, β 2", points, lambda points: beta_skeleton(points, 2, 50)
        yield "Python edit", nothing, lambda _: self.editor
        yield "Python 5 questions", lambda: self.editor, answer_five
        yield "Python fit", nothing, lambda _: self.classifier
        yield "Python fit `from_version`", lambda: self.classifier, refit
        for feature, call in {
            "Python load a model": lambda model: load_model(model.to_json()),
            "Python predict": lambda model: model.predict(self.sent),
            "Python scores": lambda model: model.scores(self.sent),
            "Python 3 reasons": lambda model: model.reasons(self.sent),
            "Python explain a tenth": lambda model: model.explain(self.sent[::10]),
        }.items():
            yield feature, lambda: self.model, call
