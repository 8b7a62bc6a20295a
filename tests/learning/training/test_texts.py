"""Free text: its words, pairs and parts, among few classes and among many."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest

from lunecut import AsymmetricClassifier, SkeletonEditor, load_model
from lunecut.data.cells.columns import Categories
from lunecut.data.cells.frames import as_columns
from lunecut.data.cells.words import Bags, cutting_for, parts_of_word, vocabulary, words_of
from lunecut.errors import InvalidInput
from lunecut.model.metrics.deciding import measure_decided
from lunecut.model.metrics.held_out import HeldOut
from lunecut.model.metrics.measure import measure, sample_learned, trial_on
from lunecut.model.probabilities import LeadsInPasses
from lunecut.model.walk import Walker

FILLER = [f"word{letter}{other}" for letter in "abcdefgh" for other in "abcdefgh"]
TOPICS = {"billing": "invoice refund charged", "access": "password locked login", "delivery": "parcel courier late"}
KINDS = "almond basket candle dolphin engine forest guitar harbour island jacket kitchen lemon meadow napkin"
QUEUES = {word.upper(): word for word in KINDS.split()}
UNKNOWN = pd.DataFrame({"body": ["", "qzxv kjqv", "ΩΩΩ ΨΨΨ"]})


def tickets(rows, topics=TOPICS, seed=0):
    """Each has one telling word. The first class is the largest."""
    rng, sizes = np.random.default_rng(seed), 1 / np.arange(2, len(topics) + 2)
    labels = rng.choice(list(topics), rows, p=sizes / sizes.sum())
    texts = [" ".join([*rng.choice(FILLER, 7), rng.choice(topics[label].split())]) for label in labels]
    return pd.DataFrame({"body": texts}), labels


def trained(frame, labels, **options):
    return load_model(AsymmetricClassifier(**options).fit(frame, labels).model_.model_dump_json().encode())


@cache
def router():
    return trained(*tickets(900, QUEUES))


def test_free_text_is_weighed_by_its_words():
    model = trained(*tickets(600))
    frame, labels = tickets(300, seed=1)
    assert np.mean(model.predict(frame) == labels) > 0.99
    rows = [{"body": "My PASSWORD, please!"}, {"body": "Ｒｅｆｕｎｄ"}, {"body": None}]
    assert model.predict(rows).tolist()[:2] == ["access", "billing"]
    assert model.explain(rows)[0]["features"][0]["value"] == "My PASSWORD, please!" and '"refund"' in model.to_text()
    for export in (model.to_sql, model.to_onnx):
        with pytest.raises(InvalidInput, match="cannot split the text in 'body'"):
            export()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't PAY, pay2!", {"don", "t", "pay", "pay2"}),
        ("退会したい", {"退会", "会し", "した", "たい"}),
        ("हिन्दी भाषा", {"हिन्दी", "भाषा"}),
    ],
)
def test_words(text, words):
    assert words_of(text) == words


def test_parts_of_words():
    assert parts_of_word("pay") == {"p…", "pa…", "pay…", "…y", "…ay", "…pay", "…pa…", "…ay…", "…pay…"}
    assert parts_of_word("退会") == {"…退…", "…会…"} and not parts_of_word("x" * 100)


def test_a_known_word_counts_whole_and_a_new_one_by_its_parts():
    words = vocabulary(["card stolen now", "my card stolen"], "phrases")
    bags = Bags(["Card stolen", "stoln"], {word: place for place, word in enumerate(words)}, "phrases")
    whole, by_parts = ({words[place] for place in bags.matrix[[row]].indices} for row in range(2))
    assert whole == {"card", "stolen", "card stolen"} and "…stol…" in by_parts and "stolen" not in by_parts


def test_the_order_of_tags_means_nothing():
    assert (cutting_for(["vip, late, new", "late, old"]), cutting_for(["well, it is late"])) == ("symbols", "phrases")


@pytest.mark.parametrize("names", ["savings current", "копилка расчёты"])
def test_the_order_of_two_words_counts(names):
    frame, _ = tickets(400)
    (first, second), labels = names.split(), np.array(["in", "out"] * 200)
    frame["body"] += np.where(labels == "in", f" {first} {second}", f" {second} {first}")
    asked = [{"body": f"{first} {second}"}, {"body": f"{second} {first}"}]
    model = trained(frame, labels)
    assert model.predict(asked).tolist() == ["in", "out"]
    assert model.explain(asked)[0]["features"][0]["words"][0]["word"] == f"{first} {second}"


@pytest.mark.parametrize(
    ("words", "misspelt"),
    [("password delivery", "pasword delivry"), ("пароль доставка", "паролль доставки"), ("密码 快递", "密钥 速递")],
)
def test_a_misspelt_word_counts_and_is_named_as_written(words, misspelt):
    model = trained(*tickets(400, dict(zip("ab", words.split(), strict=True))))
    asked = [{"body": word} for word in misspelt.split()]
    assert model.predict(asked).tolist() == ["a", "b"] and not model.unseen(asked)
    assert [row["features"][0]["words"][0]["word"] for row in model.explain(asked)] == misspelt.split()


@pytest.mark.parametrize("topics", [dict(list(TOPICS.items())[:2]), TOPICS, QUEUES])
def test_a_text_of_which_nothing_is_known_gets_the_base_rates(topics):
    frame, labels = tickets(900, topics)
    model = router() if topics is QUEUES else trained(frame, labels)
    rates = [np.mean(labels == name) for name in model.classes]
    assert model.predict_proba(UNKNOWN) == pytest.approx(np.array([rates] * 3), abs=0.02)
    assert model.unseen(UNKNOWN) == {"body": 2} and "if nothing in it is known" in model.to_text()


def test_beside_an_unseen_text_the_other_columns_keep_their_say():
    rng = np.random.default_rng(0)
    frame, topics = tickets(2000)
    frame["amount"] = rng.normal(size=2000)
    labels = 3 * frame.amount + 2 * (topics == "access") + rng.logistic(size=2000) > 4
    chances = trained(frame, labels).predict_proba(frame.assign(body="qzxv"))[:, 1]
    assert chances.mean() == pytest.approx(labels.mean(), abs=0.03) and chances[frame.amount > 2].min() > 0.7


def test_an_unseen_text_keeps_the_base_rates_of_several_classes_beside_a_number():
    frame, labels = tickets(1500)
    rng = np.random.default_rng(0)
    frame["amount"] = rng.normal(size=1500) + 1.5 * (labels == "access")
    frame["body"] = frame.body.where(rng.random(1500) < 0.7, tickets(1500, seed=1)[0].body)
    model = trained(frame, labels)
    rates = [np.mean(labels == name) for name in model.classes]
    assert model.predict_proba(frame.assign(body="qzxv")).mean(axis=0) == pytest.approx(rates, abs=0.02)


def test_an_empty_text_keeps_what_training_saw_of_it():
    frame, labels = tickets(900)
    frame.loc[(labels == "delivery") & (np.arange(900) % 2 == 0), "body"] = None
    assert trained(frame, labels).predict(UNKNOWN[:2]).tolist() == ["delivery", "billing"]


def test_many_classes_share_one_readable_scorecard_each():
    model, (frame, labels) = router(), tickets(300, QUEUES, seed=1)
    assert np.mean(model.predict(frame) == labels) > 0.99
    assert isinstance(Walker(model.decision_list).calibrator, LeadsInPasses)
    best = {rule.label: rule.scorecard[0].groups[0].values for rule in model.rules() if rule.scorecard}
    assert best == {label: [word] for label, word in QUEUES.items()}
    assert [row["features"][0]["words"][0]["word"].upper() for row in model.explain(frame)] == labels.tolist()
    one_by_one = np.vstack([model.predict_proba(frame[row : row + 1]) for row in range(20)])
    assert one_by_one == pytest.approx(model.predict_proba(frame[:20]))


def test_class_weights_reach_a_router():
    model = trained(*tickets(900, QUEUES), class_weight={"NAPKIN": 1000})
    asked, place = [{"body": " ".join([*FILLER[:6], "lemon", "napkin"])}], model.classes.index("NAPKIN")
    assert model.predict_proba(asked)[0, place] > 0.9 > router().predict_proba(asked)[0, place]


def test_held_out_rows_are_kept_by_scorecard_and_score_the_same():
    model, (frame, labels) = router().decision_list, tickets(200, QUEUES, seed=1)
    frame["body"] = frame.body.where(np.arange(200) % 3 > 0, "lemon napkin meadow")
    columns, rows, codes = as_columns(frame), np.arange(200), np.searchsorted(model.classes, labels)
    truth, learned = Categories(codes, model.classes), sample_learned(model, columns, rows, codes)
    held = HeldOut.from_bytes(HeldOut.of(learned, [trial_on(model, columns)], [None], truth, rows).to_bytes())
    kept, direct = measure_decided(model, None, held), measure(model, columns, truth, rows)
    assert len(held.fits[0].margins) == len(held.learned.margins) == len(QUEUES) < len(model.steps)
    assert (kept.accuracy, kept.log_loss) == pytest.approx((direct.accuracy, direct.log_loss), rel=1e-5)


def test_memory_follows_the_size_of_long_texts():
    trained(*tickets(100))
    rng = np.random.default_rng(0)
    words = list(map("".join, rng.choice(list("abcdefgh"), (1000, 5))))
    frame = pd.DataFrame({"body": [" ".join(rng.choice(words, 500)) + " refund" * (row % 2) for row in range(60)]})
    tracemalloc.start()
    trained(frame, np.arange(60) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_wrong_labels_are_found_in_text():
    frame, truth = tickets(900)
    labels = np.where(np.arange(900) % 10 == 0, np.roll(truth, 1), truth)
    flagged = np.isin(np.arange(900), SkeletonEditor().fit(frame, labels).flagged_indices_)
    assert np.mean(flagged == (labels != truth)) > 0.99
