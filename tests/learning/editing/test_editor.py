"""The sampler, as a scikit-learn user meets it."""

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from scipy.sparse import csc_array
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from lunecut import SkeletonEditor
from lunecut.core.options.editing import EditOptions
from lunecut.errors import InvalidInput

POINTS, TRUTH = make_blobs(300, centers=[[0, 0], [12, 12]], random_state=0)
WRONG = np.arange(300) % 10 == 0
LABELS = TRUTH ^ WRONG


def test_has_the_options_and_defaults_of_the_service():
    assert clone(SkeletonEditor()).get_params() == EditOptions().model_dump() | {"confirmed": (), "answers": ()}


@pytest.mark.parametrize("kind", ["object", "category", "string"])
def test_a_frame_keeps_its_index_order_and_types(kind):
    frame = pd.DataFrame(
        {
            "size": POINTS[:, 0].astype(np.float32),
            "count": pd.array(POINTS[:, 1].round(), "Int64"),
            "colour": pd.Categorical(np.array(["red", "blue"])[TRUTH]),
            "note": np.array(["x", None, "y"], object)[np.arange(300) % 3],
            "day": pd.date_range("2020-01-01", periods=300),
        }
    ).set_axis([f"id{row % 250}" for row in range(300, 0, -1)])
    frame.iloc[1::50, 1] = None
    labels, truth = (
        pd.Series(np.array(["no", "yes"])[codes], frame.index, kind, "verdict") for codes in (LABELS, TRUTH)
    )
    rows, kept = SkeletonEditor().fit_resample(frame, labels)
    pd.testing.assert_frame_equal(rows, frame[~WRONG])
    pd.testing.assert_series_equal(kept, labels[~WRONG])
    rows, mended = SkeletonEditor(action="relabel").fit_resample(frame, labels)
    pd.testing.assert_frame_equal(rows, frame)
    pd.testing.assert_series_equal(mended, truth)
    assert (labels != truth).sum() == 30


def test_other_containers_come_back_as_they_went_in():
    editor = SkeletonEditor()
    assert editor.fit_resample(POINTS.tolist(), LABELS.tolist()) == (POINTS[~WRONG].tolist(), TRUTH[~WRONG].tolist())
    rows, labels = editor.fit_resample(POINTS.astype(np.float32), LABELS.astype(bool)[:, None])
    assert (rows.dtype, labels.dtype, labels.shape) == (np.float32, bool, (270, 1))
    rows, labels = editor.fit_resample(csc_array(POINTS), pd.DataFrame({"y": LABELS}))
    assert (rows.format, rows.shape, labels.y.tolist()) == ("csc", (270, 2), TRUTH[~WRONG].tolist())


def test_works_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(StandardScaler(), SkeletonEditor(), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"skeletoneditor__action": ["remove", "relabel"]}, cv=2, error_score="raise")
    assert np.array_equal(search.fit(POINTS, LABELS).predict(POINTS), TRUTH)


def test_flagged_rows_speak_in_the_callers_labels():
    editor = SkeletonEditor()
    with pytest.raises(NotFittedError):
        editor.flagged_rows()
    records = editor.fit(POINTS, LABELS * 5).flagged_rows()
    assert [record["row"] for record in records] == editor.flagged_indices_.tolist()
    assert len(records) == 30
    for record in records:
        assert (record["label"], record["suggested"]) == (5 * LABELS[record["row"]], 5 * TRUTH[record["row"]])
        assert min(record["votes"][record["suggested"]], 8) == len(record["neighbors"])


def test_a_decision_takes_a_label_of_the_callers_type():
    editor = SkeletonEditor(decisions=[{"row": np.int64(0), "label": TRUTH[0]}, {"row": 1}])
    assert editor.fit_resample(POINTS, LABELS)[1].tolist() == [TRUTH[0], *LABELS[2:]]


@pytest.mark.parametrize(
    ("points", "labels", "message"),
    [
        (POINTS, LABELS[:-1], "300 rows but 299 labels"),
        (POINTS, POINTS, "one label for each row"),
        (POINTS, None, "one label for each row"),
        (POINTS[:0], LABELS[:0], "empty"),
        (POINTS[:, :0], LABELS, "empty"),
        (POINTS, np.where(WRONG, np.nan, LABELS), "row 0 is missing"),
    ],
)
def test_bad_input_is_named(points, labels, message):
    with pytest.raises(InvalidInput, match=message):
        SkeletonEditor().fit_resample(points, labels)


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_label_far_beyond_the_other_rows_is_flagged(seed):
    values = np.append(np.random.default_rng(seed).uniform(-1, 1, 150), 1.6)
    labels = np.append(values[:-1] > 0, False)
    assert SkeletonEditor().fit(values[:, None], labels).flagged_indices_.tolist() == [150]
