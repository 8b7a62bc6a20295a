import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut.training.auto.samples import Samples


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=6), st.integers(50, 4000))
def test_samples_cover_every_row_and_their_weights_restore_the_classes(counts, size):
    codes = np.repeat(np.arange(len(counts)), counts)
    samples = Samples(codes, size, np.random.default_rng(0))
    parts = [samples.rows(number) for number in range(samples.count)]
    assert len(np.unique(np.concatenate(parts))) == len(codes)
    assert len(np.unique(parts[-1])) == len(parts[-1]) <= 1.2 * size + len(counts)
    assert np.bincount(codes[parts[-1]]) * samples.class_weights == pytest.approx(counts)


def test_a_rare_class_is_whole_in_every_sample():
    codes = (np.arange(100_000) < 40).astype(int)
    assert codes[Samples(codes, 1000, np.random.default_rng(0)).rows(7)].sum() == 40
