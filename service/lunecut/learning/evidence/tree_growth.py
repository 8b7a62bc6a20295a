"""Kernels that grow and apply boosted trees on binned columns.

A tree is full and DEPTH deep, and its nodes are numbered level by level. A node is (column, low, span): a row goes
left if its bin is within low … low + span. A span of 255 sends every row left. One tree serves all the classes, with
a score for each in its leaves, so the search for splits costs the same however many there are. A leaf's score has a
standard normal prior.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lunecut.core.kernels import ONE, Singles, compiled
from lunecut.core.records import Integers, Mask

Bytes: TypeAlias = NDArray[np.uint8]

BINS = 64  # so that a level's histograms stay in the cache
DEPTH = 6  # as is usual in boosting, and a leaf's number fits a byte
LEAVES = 2**DEPTH
NO_SPLIT = 255
RATE = np.float32(0.1)
MAX_MOVE = 4.0  # log odds in one of Newton's steps, which overshoot where the loss is flat
CHANCE_GAIN = np.float32(4)  # what the best of some hundred splits gains on noise, and so says nothing of its column
# A row's curvature and two mixes of its slopes share one integer, so that a histogram takes one addition a row.
LANE = 21
LEAF_UNIT = 2**13


@compiled
def grow(
    bins: Bytes,
    sizes: Integers,
    is_category: Mask,
    codes: Integers,
    weights: Singles,
    searched: int,
    scores: Singles,
    chances: Singles,
    seed: int,
    nodes: Integers,
    leaves: Singles,
    gains: Singles,
) -> None:
    """Fill (trees, LEAVES, 3) nodes and (trees, width, LEAVES) leaves, and add to `scores` and each column's `gains`.

    The rows that have `weights` come first and are learned from, and a run of `searched` of them chooses each tree's
    splits. A column is tried at a level of a tree with its chance. A symmetric tree has one split
    for each level.
    """
    np.random.seed(seed)
    slopes, curvatures = np.empty_like(scores), np.empty_like(scores)
    packed, units = np.empty(searched, np.int64), np.empty(3, np.float32)
    places, spare = np.empty(len(codes), np.uint8), np.empty(len(codes), np.uint8)
    histogram, sums = np.empty(LEAVES // 2 * BINS, np.int64), np.empty(2 * BINS, np.int64)
    found, best = np.empty((2, 2 * BINS), np.float32), np.empty(LEAVES, np.float32)
    for tree in range(len(nodes)):
        _derivatives(scores, codes, weights, slopes, curvatures)
        start = int(np.random.random() * (len(weights) - searched + 1))
        _pack(slopes, curvatures, start, packed, units)
        is_symmetric = tree % 2 == 0  # the two shapes err differently, and a mix beats either
        splits, at = nodes[tree], places[start : start + searched]
        places.fill(0)
        for level in range(DEPTH):
            count = 1 << level
            for node in range(count):
                best[node], splits[count + node, 0], splits[count + node, 2] = 0, 0, NO_SPLIT
            for column in range(len(bins)):
                draw = np.random.random() / chances[column]
                if draw >= 1:
                    continue
                luck = np.float32(1 - draw / 2)  # so that columns of like merit take turns, and no near tie decides
                line, size = bins[column, start:], sizes[column]
                histogram[: count * BINS].fill(0)
                for row in range(searched):
                    histogram[np.uint64(at[row]) * np.uint64(BINS) + np.uint64(line[row])] += packed[row]
                cuts = 2 * size if is_category[column] else size  # up to a bin, or that bin alone
                own, total = found[0], found[1]
                total.fill(0)
                for node in range(count):
                    if not _gains(histogram[node * BINS :], size, cuts, units, luck, sums, own):
                        continue
                    if is_symmetric:
                        for cut in range(cuts):
                            total[cut] += own[cut] / np.float32(count)
                    else:
                        _keep_best(own, cuts, size, column, best[node : node + 1], splits[count + node :])
                if is_symmetric:
                    _keep_best(total, cuts, size, column, best[:count], splits[count:])
            for node in range(count):
                gains[splits[count + node, 0]] += best[node] ** 2 / (best[node] + CHANCE_GAIN)
            _descend(bins, splits, count, places, spare)
        _fill_leaves(places, slopes, curvatures, len(weights), leaves[tree])
        _add_leaves(places, leaves[tree], scores)


@compiled
def apply(bins: Bytes, nodes: Integers, leaves: Singles, scores: Singles) -> None:
    """Add the trees' leaves to (width, rows) scores."""
    places, spare = np.empty(bins.shape[1], np.uint8), np.empty(bins.shape[1], np.uint8)
    for tree in range(len(nodes)):
        places.fill(0)
        for level in range(DEPTH):
            _descend(bins, nodes[tree], 1 << level, places, spare)
        _add_leaves(places, leaves[tree], scores)


@compiled
def _derivatives(scores: Singles, codes: Integers, weights: Singles, slopes: Singles, curvatures: Singles) -> None:
    """Of the log likelihood, for the rows that have weights."""
    width, rows = len(scores), len(weights)
    tops, totals = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    for line in range(width):
        score = scores[line]
        for row in range(rows):
            tops[row] = max(tops[row], score[row])
    if width == 1:  # the first class has no line, and a score of 0
        for row in range(rows):
            totals[row] = _decay(tops[row])
    for line in range(width):
        score, odds = scores[line], curvatures[line]
        for row in range(rows):
            odds[row] = _decay(tops[row] - score[row])
            totals[row] += odds[row]
    for line in range(width):
        slope, curvature, code = slopes[line], curvatures[line], line + (width == 1)
        for row in range(rows):
            belief = curvature[row] / totals[row]
            slope[row] = (np.float32(codes[row] == code) - belief) * weights[row]
            curvature[row] = belief * (ONE - belief) * weights[row]


@compiled
def _decay(x: np.float32) -> np.float32:
    """exp(−x), as a short series squared seven times. Unlike a call to exp, it vectorises."""
    x = min(x, np.float32(20)) * np.float32(-1 / 128)
    power = ONE + x * (ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(7):
        power *= power
    return power


@compiled
def _pack(slopes: Singles, curvatures: Singles, start: int, packed: Integers, units: Singles) -> None:
    """With several classes, the slopes are mixed at random, and a rare class's count for more."""
    rows = len(packed)
    lanes = np.zeros((3, rows), np.float32)
    for line in range(len(slopes)):
        slope, curvature = slopes[line, start:], curvatures[line, start:]
        first, second, both = ONE, np.float32(0), ONE
        if len(slopes) > 1:
            usual = np.float32(0)
            for row in range(rows):
                usual += curvature[row]
            size = (usual / rows + 1e-4) ** -0.25
            first, second = np.float32(np.random.randn() * size), np.float32(np.random.randn() * size)
            both = (first * first + second * second) / np.float32(2)
        for lane, source, factor in ((lanes[0], curvature, both), (lanes[1], slope, first), (lanes[2], slope, second)):
            for row in range(rows):
                lane[row] += source[row] * factor
    packed.fill(0)
    for index in range(3):
        lane, total = lanes[index], np.float32(1e-9)
        for row in range(rows):
            total += abs(lane[row])
        units[index] = total / (2 ** (LANE - 1) - rows)  # so that no sum spills into the next lane
        factor = ONE / units[index]
        for row in range(rows):
            packed[row] += np.int64(np.int32(np.floor(lane[row] * factor + np.float32(0.5)))) << (LANE * index)


@compiled
def _unpacked(total: int, units: Singles) -> tuple[np.float32, np.float32, np.float32]:
    curvature = np.int32(total & (2**LANE - 1))
    first = np.int32(np.int32(total >> (2 * LANE - 32)) >> (32 - LANE))
    second = np.int32(np.int32((total + 2 ** (2 * LANE - 1)) >> 32) >> (2 * LANE - 32))
    return np.float32(curvature) * units[0], np.float32(first) * units[1], np.float32(second) * units[2]


@compiled
def _gains(
    histogram: Integers, size: int, cuts: int, units: Singles, luck: np.float32, sums: Integers, gains: Singles
) -> bool:
    """What each cut of one node gains. False if no row is there."""
    total = 0
    for place in range(size):
        total += histogram[place]
        sums[place], sums[size + place] = total, histogram[place]
    if total == 0:
        return False
    whole, first, second = _unpacked(total, units)
    before = (first * first + second * second) / (whole + ONE)
    for cut in range(cuts):
        left, one, other = _unpacked(sums[cut], units)
        right = ((first - one) * (first - one) + (second - other) * (second - other)) / (whole - left + ONE)
        gains[cut] = luck * ((one * one + other * other) / (left + ONE) + right - before)
    return True


@compiled
def _keep_best(gains: Singles, cuts: int, size: int, column: int, best: Singles, splits: Integers) -> None:
    """Give the best cut to all the nodes of `best`, if it beats theirs."""
    chosen, most = -1, best[0]
    for cut in range(cuts):
        if gains[cut] > most:
            chosen, most = cut, gains[cut]
    for node in range(len(best) if chosen >= 0 else 0):
        best[node], splits[node, 0] = most, column
        splits[node, 1], splits[node, 2] = (0, chosen) if chosen < size else (chosen - size, 0)


@compiled
def _descend(bins: Bytes, splits: Integers, count: int, places: Bytes, goes_right: Bytes) -> None:
    """Move the rows down from a level of `count` nodes. A pass for each node vectorises, and beats a lookup."""
    is_symmetric = True
    for node in range(count + 1, 2 * count):
        for field in range(3):
            is_symmetric &= splits[node, field] == splits[count, field]
    goes_right.fill(0)
    for node in range(1 if is_symmetric else count):
        split = splits[count + node]
        line, low, span = bins[split[0]], np.uint8(split[1]), np.uint8(split[2])
        place, anywhere = np.uint8(node), np.uint8(is_symmetric)
        for row in range(len(places) if span != NO_SPLIT else 0):
            goes_right[row] |= (np.uint8(places[row] == place) | anywhere) & np.uint8(np.uint8(line[row] - low) > span)
    for row in range(len(places)):
        places[row] = np.uint8(places[row] * 2 + goes_right[row])


@compiled
def _fill_leaves(places: Bytes, slopes: Singles, curvatures: Singles, rows: int, leaves: Singles) -> None:
    unit = np.float32(LEAF_UNIT)
    for line in range(len(slopes)):
        slope, curvature, sums = slopes[line], curvatures[line], np.zeros(LEAVES, np.int64)
        for row in range(rows):
            sums[places[row]] += (np.int64(np.int32(slope[row] * unit)) << 32) + np.int32(curvature[row] * unit)
        for leaf in range(LEAVES):
            move = (sums[leaf] >> 32) / ((sums[leaf] & 0xFFFFFFFF) + unit)
            leaves[line, leaf] = RATE * min(max(move, -MAX_MOVE), MAX_MOVE)


@compiled
def _add_leaves(places: Bytes, leaves: Singles, scores: Singles) -> None:
    for line in range(len(scores)):
        leaf, score = leaves[line], scores[line]
        for row in range(len(places)):
            score[row] += leaf[places[row]]
