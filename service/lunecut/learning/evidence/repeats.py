"""A fresh row may repeat known ones. The members are blind to that, since their folds keep copies together."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from lunecut.core.kernels import Singles
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.feature import Feature
from lunecut.data.rows.splits import content_keys
from lunecut.learning.evidence.members import Members
from lunecut.learning.evidence.rows import as_columns


class Repeats:
    """The labels of a row's copies count as votes, beside some votes that the members cast (a Dirichlet prior)."""

    def __init__(self, features: Sequence[Feature], members: Members) -> None:
        keys, codes = content_keys(as_columns(features, members.sample.raw)), members.sample.codes
        held_out = members.chances()
        self.keys, places = np.unique(keys, return_inverse=True)
        self.votes = csr_array((np.ones(len(codes)), (places, codes)), shape=(len(self.keys), len(held_out)))
        others, agreeing = self.votes.sum(axis=1)[places] - 1, self.votes[places, codes] - 1
        expected = held_out[codes, np.arange(len(codes))]

        def cost(share: float) -> float:
            """Of each label given its copies, and of one more that disagrees, so that a few pairs prove little."""
            own = 1 - share
            return float(-np.log((share * expected + own * agreeing) / (share + own * others)).sum() - np.log(share))

        self.members_share = float(minimize_scalar(cost, bounds=(0, 1), method="bounded").x) if others.any() else 1.0
        """How much the members count beside a single copy: the likeliest value."""
        self.share = float(np.mean(others > 0))
        """Of fresh rows, that repeat a known one."""
        self.of_known = self.recalled(keys, held_out)
        """(classes, rows): the probabilities of a fresh copy of each known row."""

    def recalled(self, keys: Integers, probabilities: Singles) -> Floats:
        """The members' (classes, rows) probabilities for fresh rows, once their copies have voted."""
        places = np.searchsorted(self.keys[:-1], keys)
        votes = self.votes[places].toarray().T * (self.keys[places] == keys)
        votes = self.members_share * probabilities + (1 - self.members_share) * votes
        return np.asarray(votes / votes.sum(axis=0))
