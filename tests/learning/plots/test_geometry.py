import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lunecut import beta_skeleton
from lunecut.data.cells.columns import Categories, Columns
from lunecut.data.cells.schema import learn_features, raw_matrix
from lunecut.errors import InvalidInput
from lunecut.learning.editing.space import editing_points
from lunecut.learning.plots.description import MAX_EDGES, MAX_ROWS, SkeletonOptions, StepOptions
from lunecut.learning.plots.projection import principal_directions
from lunecut.learning.plots.sampling import take_sample
from lunecut.learning.plots.skeleton import SkeletonPlotter
from lunecut.learning.plots.steps import plot_step
from lunecut.model.terms import Term
from lunecut.model.walk import Walker
from tests.model.lists import listed


def sample_of(points, codes, wanted=()):
    columns = Columns({f"x{index}": column for index, column in enumerate(points.T)})
    return take_sample(columns, Categories(np.asarray(codes, np.intp), list("abcdef")), wanted)


def skeleton_plot(sample, flagged=(), **options):
    return SkeletonPlotter(sample, learn_features(sample.columns), flagged, True).plot(SkeletonOptions(**options))


def cloud(rows, dimensions):
    points = np.random.default_rng(0).normal(size=(rows, dimensions))
    return sample_of(points, points[:, 0] > 0)


def list_over(sample, *planes):
    features = learn_features(sample.columns)
    return listed(planes, features, [Term(feature=index, kind="value") for index in range(len(features))])


@pytest.mark.parametrize("beta", [1, 1.5, 3])
def test_the_edges_are_those_of_the_skeleton_in_all_columns(beta):
    sample = cloud(80, 4)
    plot = skeleton_plot(sample, beta=beta, x="x1", y="x3")
    assert sorted(map(sorted, plot.edges)) == beta_skeleton(editing_points(sample.columns), beta).tolist()
    assert plot.y.values == sample.columns.by_name["x3"].tolist()
    assert "2 of the 4 columns are out of sight." in plot.notes


def test_edges_can_be_built_in_the_picture():
    plot = skeleton_plot(cloud(80, 4), space="picture")
    drawn = np.column_stack([plot.x.values, plot.y.values])
    assert sorted(map(sorted, plot.edges)) == beta_skeleton(drawn / drawn.std(axis=0)).tolist()


def test_a_large_table_is_sampled_with_its_flagged_rows_and_its_rare_class():
    codes = np.zeros(20_000, int)
    codes[[5, 15_000]] = 1
    flagged = [19_999, 7, 12_345]
    plot = skeleton_plot(sample_of(np.random.default_rng(0).normal(size=(20_000, 12)), codes, flagged), flagged)
    assert (len(set(plot.rows)), plot.total_rows, len(plot.edges)) == (MAX_ROWS, 20_000, MAX_EDGES)
    assert [plot.rows[place] for place in plot.flagged] == flagged
    assert plot.labels.count("b") == 2
    assert all(any(word in note for note in plot.notes) for word in ("sample", "projection", "nearest", "shortest"))


def test_the_projection_finds_classes_that_variance_hides():
    rng = np.random.default_rng(0)
    codes = np.arange(300) % 2
    shared = rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 5))
    plot = skeleton_plot(sample_of(np.column_stack([shared, codes + 0.1 * rng.normal(size=300)]), codes))
    assert abs(np.corrcoef(plot.x.values, codes)[0, 1]) > 0.95
    assert abs(np.corrcoef(plot.x.values, plot.y.values)[0, 1]) < 1e-3
    assert (plot.view, plot.x.title) == ("projection", "Mostly x5")


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_principal_directions_agree_with_the_singular_vectors(shape):
    points = np.random.default_rng(0).normal(size=shape)
    cosines = np.linalg.svd(points)[2][:3] @ principal_directions(points, 3)
    np.testing.assert_allclose(np.abs(cosines), np.eye(3), atol=1e-8)


def test_categories_and_gaps_get_a_place():
    colour = Categories(np.array([0, 1, 1, -1]), ["red", "blue"])
    sample = take_sample(Columns({"colour": colour, "size": np.array([1, np.nan, 3, 8])}), colour[np.zeros(4, int)])
    plot = skeleton_plot(sample)
    assert [plot.x.categories[round(value)] for value in plot.x.values] == ["red", "blue", "blue", "(other)"]
    assert plot.y.values == [1, 3, 3, 8]
    with pytest.raises(InvalidInput, match="no feature 'weight'"):
        skeleton_plot(sample, x="size", y="weight")


def test_edge_on_the_hyperplane_is_the_line_at_zero():
    sample = cloud(200, 3)
    model = list_over(sample, ([3, 0, 4], -1), ([0, 1, 1], 0))
    raw = raw_matrix(model.features, sample.columns)
    plot = plot_step(model, sample, StepOptions())
    assert (plot.view, plot.regions) == ("edge_on", None)
    np.testing.assert_allclose(plot.x.values, (raw @ [3, 0, 4] - 1) / 5)
    assert plot.claims == Walker(model).walk(raw)[1].tolist()
    assert plot_step(model, sample, StepOptions(x="x0", y="x1")).regions is None
    with pytest.raises(InvalidInput, match="no step 3"):
        plot_step(model, sample, StepOptions(step=3))


@pytest.mark.parametrize("has_rows", [True, False])
def test_regions_are_drawn_when_only_two_features_are_weighed(has_rows):
    sample = cloud(50, 3)
    model = list_over(sample, ([1, 0, 2], -1), ([-1, 0, 0], -0.5))
    plot = plot_step(model, sample if has_rows else None, StepOptions(step=1))
    regions = plot.regions
    x, y = np.meshgrid(np.linspace(*regions.x, regions.width), np.linspace(*regions.y, regions.height))
    assert (plot.x.column, plot.y.column, len(plot.rows)) == ("x0", "x2", 50 * has_rows)
    expected = np.select([x + 2 * y > 1, x < -0.5], [0, 1], 2)
    np.testing.assert_array_equal(np.repeat(*np.transpose(regions.runs)), expected.ravel())
    np.testing.assert_allclose(regions.distances[0], -np.linspace(*regions.x, len(regions.distances)) - 0.5, atol=1e-4)


@settings(max_examples=120)
@given(st.data(), st.integers(1, 6), st.integers(1, 4), st.sampled_from(["table", "picture"]))
def test_degenerate_tables_give_finite_pictures(data, rows, dimensions, space):
    cells = st.lists(st.sampled_from([0, 1, 2.5, np.nan, 1e150, -1e-150]), min_size=dimensions, max_size=dimensions)
    points = np.array(data.draw(st.lists(cells, min_size=rows, max_size=rows)), float)
    sample = sample_of(points, data.draw(st.lists(st.integers(0, 2), min_size=rows, max_size=rows)))
    weights = data.draw(st.lists(st.sampled_from([0, 1]), min_size=dimensions, max_size=dimensions))
    for plot in skeleton_plot(sample, space=space), plot_step(list_over(sample, (weights, 0)), sample, StepOptions()):
        assert np.isfinite([plot.x.values, plot.y.values]).sum() == 2 * rows
