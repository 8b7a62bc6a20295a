"""Scoring inside DuckDB, beside CatBoost predicting the same rows in memory. Both use one thread.

python -m benchmarks.warehouse [TABLE ...] [--rows N] [--spark]

With --spark, it checks the query's answers on Spark against Python's instead, which needs Java.
"""

import argparse
import tempfile

import duckdb
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import timed
from benchmarks.peers import PEERS, categorical, for_peers
from benchmarks.tables import SUITES
from lunecut import AsymmetricClassifier, load_model

TRAINING_ROWS = 10_000
BLOCK_ROWS = 1_000_000  # that CatBoost is given at a time


def trained(name):
    table = SUITES["business"][name]().sample(frac=1, random_state=0)[:TRAINING_ROWS].reset_index(drop=True)
    rows, labels = table.drop(columns="label"), table.label.astype(str)
    scale = {"class": labels.mode()[0], "score": 600, "odds": 50, "double": 20}
    return (
        rows,
        labels,
        load_model(AsymmetricClassifier(scale=scale).fit(rows, labels).model_.model_dump_json().encode()),
    )


def assert_same(got, model, rows):
    assert got.label.tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(got.filter(like="probability_"), model.predict_proba(rows), atol=1e-9)
    np.testing.assert_allclose(got.score, model.scores(rows), atol=1e-6)
    if "reason_1" in got:
        assert got.reason_1.fillna("").tolist() == [own[0].wording if own else "" for own in model.reasons(rows)]


def beside_catboost(name, count):
    rows, labels, model = trained(name)
    places = np.random.default_rng(0).integers(0, len(rows), count)
    database = duckdb.connect(config={"threads": 1})
    database.register("few", rows)
    queries = [model.to_sql(dialect="duckdb", table="few", reasons=reasons) for reasons in (0, None)]
    assert_same(database.sql(queries[1]).df(), model, rows)

    peer, peer_rows = PEERS["catboost"](for_peers(rows))
    peer_rows = peer_rows.astype(dict.fromkeys(categorical(peer_rows), "category"))  # which it reads quickest
    peer.fit(peer_rows, labels)
    database.execute("CREATE TABLE many AS FROM few LIMIT 0")
    seconds = {"CatBoost": 0.0}
    for block in np.array_split(places, -(-count // BLOCK_ROWS)):
        database.register("block", rows.iloc[block])
        database.execute("INSERT INTO many FROM block")
        seconds["CatBoost"] += timed(peer.predict_proba, peer_rows.iloc[block], thread_count=1)[1]

    def fetch(query):
        answers = database.sql(query).select(duckdb.StarExpression(exclude=list(rows.columns)))
        assert sum(map(len, answers.to_arrow_reader())) == count

    for title, reasons in (("DuckDB", 0), ("with reasons", None)):
        seconds[title] = timed(fetch, model.to_sql(dialect="duckdb", table="many", reasons=reasons))[1]
    size = {"steps": len(model.rules()) - 1, "tables": sum(len(rule.scorecard) for rule in model.rules())}
    size |= {"kB": len(queries[0]) / 1000, "kB with reasons": len(queries[1]) / 1000}
    ratios = {f"{title} ×": seconds["CatBoost"] / seconds[title] for title in ("DuckDB", "with reasons")}
    return size | seconds | ratios


def check_on_spark(names):
    from pyspark.sql import SparkSession

    # A zone that is not UTC shows a date that is read in the session's.
    spark = SparkSession.builder.master("local[1]").config("spark.sql.session.timeZone", "Asia/Kolkata")
    spark = spark.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()
    for name in names:
        rows, _, model = trained(name)
        with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
            rows.to_parquet(file.name, coerce_timestamps="us")
            spark.read.parquet(file.name).createOrReplaceTempView("loans")
            answers = spark.sql(model.to_sql(dialect="spark", table="loans")).drop(*rows.columns)
            assert_same(pd.DataFrame(answers.collect(), columns=answers.columns), model, rows)
        print(f"{name}: Spark {spark.version} gives Python's answers on {len(rows):,} rows")
    spark.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["credit", "email", "hpc_jobs", "telecom_churn"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--spark", action="store_true")
    asked = parser.parse_args()
    threadpool_limits(1)
    if asked.spark:
        check_on_spark(asked.tables)
    else:
        print(pd.DataFrame({name: beside_catboost(name, asked.rows) for name in asked.tables}).T.round(1).to_string())


if __name__ == "__main__":
    main()
