"""The texts member: for each class a linear support vector machine on a text's words, word pairs and parts of words.

It is solved in the dual, a row at a time (Hsieh and others, 2008). A row moves only the few classes that it could be
taken for, so 150 classes cost little more than 10.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.special import softmax

from lunecut.core.kernels import Singles, compiled
from lunecut.core.records import Floats, Integers
from lunecut.data.cells.words import Bags, bags_in, parts_of_word
from lunecut.data.rows.splits import FOLDS
from lunecut.learning.evidence.blend import blend_of, for_each_class
from lunecut.learning.evidence.inputs import Input
from lunecut.learning.evidence.rows import FoldedRows

COSTS = np.geomspace(8, 0.03, 5)  # of a row's error, from what suits clean labels to what suits a faint signal
TRIAL_ROWS, TRIAL_CLASSES = 1000, 32  # held-out rows and largest classes that are enough to choose a cost by
ROUNDS = 6  # over the rows. Four lose 0.2 points of accuracy on tickets, and twelve gain nothing
PAIR_SIZE, PART_SIZE = 0.8, 0.45  # of a word's, so that its dozen parts do not drown it
BIAS_SIZE = 0.3  # of a whole text's
CROWDED_CLASSES = 20  # past this, what a word gives most classes alike is taken off: it would fill every table
# Rows × classes, and words × classes, that are learned from: some 400 MB, and a minute. A few classes cost as 32 do.
MAX_CELLS, MAX_WORK, FEW_CLASSES = 2**25, 2**30, 32


class TextModel:
    """Scores are (width, rows), as the linear member's are, less the `biases`. `stretch` brings them to log odds."""

    def __init__(self, text: Input, rows: FoldedRows) -> None:
        self.input, bags = text, bags_in(rows.raw)[text.feature]
        width = 1 if len(rows.classes) == 2 else len(rows.classes)
        lengths = np.append(np.diff(bags.ends), 0)[np.nan_to_num(text.cells(rows.raw), nan=-1).astype(np.intp)]
        room = max(width, FEW_CLASSES)
        rows = rows[: min(int(np.searchsorted(lengths.cumsum(), MAX_WORK / room)) + 1, MAX_CELLS // room)]
        counts, pieces = text.sparse(rows.raw), _pieces(bags, text.wide)
        problem, tried = _Problem(counts, pieces, rows, width), np.flatnonzero(rows.codes < TRIAL_CLASSES)
        trial = problem if width <= TRIAL_CLASSES else _Problem(counts[tried], pieces, rows[tried], TRIAL_CLASSES)
        cost, self.weights = trial.likeliest_cost(), np.zeros((text.wide, width), np.float32)
        """(words, width): the mean of the folds' models. A word's weight includes those of its parts."""
        held_out, self.biases = np.empty((len(rows), width), np.float32), np.zeros((width, 1), np.float32)
        for held, weights, biases in problem.by_fold(cost):
            held_out[held] = problem.counts[held] @ weights
            self.weights += weights / np.float32(FOLDS)
            self.biases += biases / np.float32(FOLDS)
        if width > CROWDED_CLASSES:
            usual = np.median(self.weights, axis=1, keepdims=True)
            self.weights -= usual
            held_out -= problem.counts @ usual
        self.keys, firsts = np.unique(self._keys(rows.raw, rows.folds), return_index=True)
        self.held_out = held_out[firsts]

    def scores(self, raw: Floats, folds: Integers | None) -> Singles:
        """With `folds`, a text that was learned from in its row's fold is scored by the model that left it out."""
        scores, fresh = np.empty((len(raw), self.weights.shape[1]), np.float32), np.arange(len(raw))
        if folds is not None:
            keys = self._keys(raw, folds)
            places = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
            scores[:], fresh = self.held_out[places], np.flatnonzero(self.keys[places] != keys)
        # A long text is read once, however many rows hold it.
        _, firsts, again = np.unique(self.input.cells(raw)[fresh], return_index=True, return_inverse=True)
        scores[fresh] = (self.input.sparse(raw[fresh[firsts]]) @ self.weights)[again]
        return scores.T

    def stretch(self, factor: float) -> None:
        for part in (self.weights, self.biases, self.held_out):
            part *= np.float32(factor)

    def _keys(self, raw: Floats, folds: Integers) -> Floats:
        return np.asarray(np.nan_to_num(self.input.cells(raw), nan=-1) * FOLDS + folds)


class _Problem:
    def __init__(self, counts: csr_array, pieces: csr_array, rows: FoldedRows, width: int) -> None:
        """`counts` is (rows, words), and `pieces` (words, words) says what else each word brings with it."""
        # A rare piece may weigh more, as under TF-IDF. One that a long text has many times counts as a Poisson count.
        rates = pieces.sign().T @ (np.bincount(counts.indices, minlength=counts.shape[1]) + 1) / len(rows)
        self.pieces = csr_array(pieces @ diags_array(np.sqrt(np.log1p(1 / rates))), dtype=np.float32)
        self.counts, self.rows, self.width = counts, rows, width
        self.lengths = _squared_lengths(*_arrays(counts), *_arrays(self.pieces))
        usual = self.lengths.mean() + np.float32(1e-9)
        self.pieces /= np.sqrt(usual)
        self.lengths /= usual

    def by_fold(self, cost: float) -> Iterator[tuple[Integers, Singles, Singles]]:
        """Each fold's rows, and the (words, width) weights and (width, 1) biases that the other rows give."""
        rows, folds = self.rows, self.rows.folds
        slacks = (0.5 / (cost * rows.weights).clip(1e-9)).astype(np.float32)
        codes = rows.codes - (self.width == 1)
        for fold in range(FOLDS):
            weights = np.zeros((self.pieces.shape[1], self.width), np.float32)
            seen = np.flatnonzero(folds != fold)
            biases = _descend(*_arrays(self.counts), *_arrays(self.pieces), self.lengths, slacks, codes, seen, weights)
            yield np.flatnonzero(folds == fold), self.pieces @ weights, biases[:, None]

    def likeliest_cost(self) -> float:
        """The costs' geometric mean, by the likelihood of held-out rows under each, so that no near tie decides."""
        losses: list[float] = []
        for cost in COSTS:
            losses.append(self._held_out_loss(cost))
            if losses[-1] > min(losses) + 3:  # it counts for a twentieth, and the smaller ones for less
                break
        return float(np.exp(softmax(-np.array(losses)) @ np.log(COSTS[: len(losses)])))

    def _held_out_loss(self, cost: float) -> float:
        tried, parts = [], []
        for held, weights, biases in self.by_fold(cost):
            tried.append(held)
            parts.append((self.counts[held] @ weights).T + biases)
            if sum(map(len, tried)) >= TRIAL_ROWS:
                break
        rows, sources = self.rows[np.concatenate(tried)], for_each_class(np.hstack(parts))[None]
        blend = blend_of(sources, rows.codes, rows.weights)
        return -float(rows.weights @ np.log(blend.probabilities(blend.scores(sources))[rows.codes, range(len(rows))]))


def _pieces(bags: Bags, count: int) -> csr_array:
    """(words, words): each entry of the vocabulary at its size, and beside a whole word its parts."""
    if bags.cutting != "phrases":
        return csr_array(eye_array(count))
    words, known, sizes = list(bags.known)[:count], bags.known, np.ones(count)
    owners, parts = list(range(count)), list(range(count))
    for place, word in enumerate(words):
        if " " in word or "…" in word:
            sizes[place] = PAIR_SIZE if " " in word else PART_SIZE
        else:
            own = sorted(known[part] for part in parts_of_word(word) if known.get(part, count) < count)
            parts += own
            owners += [place] * len(own)
    return csr_array((sizes[parts], (owners, parts)), shape=(count, count))


def _arrays(matrix: csr_array) -> tuple[Integers, Integers, Singles]:
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data  # so no index wraps round


@compiled
def _squared_lengths(
    ends: Integers, words: Integers, counts: Singles, piece_ends: Integers, pieces: Integers, sizes: Singles
) -> Singles:
    """Of the rows of counts × pieces. That product is ten times the size of the counts, so it is never formed."""
    lengths, totals = np.zeros(len(ends) - 1, np.float32), np.zeros(len(piece_ends), np.float32)
    for row in range(len(lengths)):
        for entry in range(ends[row], ends[row + 1]):
            for at in range(piece_ends[words[entry]], piece_ends[words[entry] + 1]):
                totals[pieces[at]] += counts[entry] * sizes[at]
        for entry in range(ends[row], ends[row + 1]):
            for at in range(piece_ends[words[entry]], piece_ends[words[entry] + 1]):
                lengths[row] += totals[pieces[at]] ** 2
                totals[pieces[at]] = 0
    return lengths


@compiled
def _descend(
    ends: Integers,
    words: Integers,
    counts: Singles,
    piece_ends: Integers,
    pieces: Integers,
    sizes: Singles,
    lengths: Singles,
    slacks: Singles,
    codes: Integers,
    seen: Integers,
    weights: Singles,
) -> Singles:
    """Fit the (pieces, width) weights in place to the rows `seen`, under the squared hinge loss. Gives the biases."""
    width, bias_square = weights.shape[1], np.float32(BIAS_SIZE**2)
    duals = np.zeros((len(seen), width), np.float32)
    biases, scores = np.zeros(width, np.float32), np.zeros(width, np.float32)
    moved, moves = np.zeros(width, np.uint32), np.zeros(width, np.float32)
    for turn in range(ROUNDS):
        for place in np.argsort((np.arange(len(seen)) * np.sqrt(turn + 0.5)) % 1):  # a new order converges sooner
            row = seen[place]
            scores[:] = biases
            for entry in range(ends[row], ends[row + 1]):
                for at in range(piece_ends[words[entry]], piece_ends[words[entry] + 1]):
                    line, value = weights[pieces[at]], counts[entry] * sizes[at]
                    for label in range(width):
                        scores[label] += value * line[label]
            count = 0
            for label in range(width):
                side, dual = np.float32(1 if label == codes[row] else -1), duals[place, label]
                wanted = (1 - side * scores[label] - slacks[row] * dual) / (lengths[row] + bias_square + slacks[row])
                move = np.float32(max(wanted, -dual))
                if move != 0:
                    duals[place, label] += move
                    biases[label] += side * move * bias_square
                    moved[count], moves[count] = label, side * move
                    count += 1
            if not count:
                continue
            for entry in range(ends[row], ends[row + 1]):
                for at in range(piece_ends[words[entry]], piece_ends[words[entry] + 1]):
                    line, value = weights[pieces[at]], counts[entry] * sizes[at]
                    for turned in range(count):
                        line[moved[turned]] += value * moves[turned]
    return biases
