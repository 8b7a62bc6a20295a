"""Fits that run side by side give what they give in turn."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numba
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lunecut import AsymmetricClassifier
from lunecut.core.kernels import one_blas_thread
from lunecut.core.options.training import TrainOptions
from lunecut.core.progress import in_parts
from lunecut.core.threads import both
from lunecut.data.cells.columns import Columns
from lunecut.model.metrics import measure
from tests.service import PATIENCE


@pytest.fixture
def threads(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 3)


def test_the_number_of_fits_at_once_changes_no_model(threads, monkeypatch):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 3))
    labels, fits = (points[:, 0] + rng.normal(size=200) > 0).astype(int), []
    for free in (0, 2**40):
        monkeypatch.setattr(measure, "available_bytes", lambda free=free: free)
        fits.append(AsymmetricClassifier(decision={"class": 1, "min_recall": 0.9}).fit(points, labels))
    assert (fits[0].model_, fits[0].notes_) == (fits[1].model_, fits[1].notes_)


@pytest.mark.parametrize(
    ("rows", "strategy", "gigabytes", "wanted"),
    [(100, "auto", 1, 1), (100, "auto", 7, 4), (100, "strict", 7, 1), (2**21 + 1, "auto", 64, 1)],
)
def test_fits_take_turns_where_memory_may_run_short(rows, strategy, gigabytes, wanted, monkeypatch):
    monkeypatch.setattr(measure, "available_bytes", lambda: gigabytes * 2**30)
    assert measure.fits_at_once(Columns({"x": np.empty(rows)}), TrainOptions(strategy=strategy)) == wanted


def test_both_run_at_once_and_either_may_fail(threads):
    meeting = Barrier(2, timeout=PATIENCE)
    assert sorted(both(meeting.wait, meeting.wait, 2)) == [0, 1]
    for calls in ((int, lambda: 1 / 0), (lambda: 1 / 0, int)):
        with pytest.raises(ZeroDivisionError):
            both(*calls, 2)


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_blas_keeps_to_one_thread_until_the_last_fit_ends():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, first = blas_threads(), one_blas_thread()
        first.__enter__()
        with one_blas_thread():
            other.submit(first.__exit__, None, None, None).result()
            assert blas_threads() == {1}
        assert blas_threads() == before


def test_blas_keeps_to_one_thread_whichever_thread_fits():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before, in_a_fit = blas_threads(), one_blas_thread()(blas_threads)
        assert [in_a_fit(), other.submit(in_a_fit).result(), in_a_fit()] == [{1}] * 3
        assert blas_threads() == before


def test_progress_in_parts_is_their_mean_and_never_falls():
    told = []
    first, second = in_parts(told.append, 2)
    for part, share in ((second, 0.5), (first, 0.5), (second, 0.2), (first, 1), (second, 1)):
        part(share)
    assert told == [0.25, 0.5, 0.5, 0.75, 1]
