"""`fit` against analytic indices, and its invariances."""

import dataclasses
import itertools

import numpy as np
import pytest
from functions import (
    ISHIGAMI_FIRST,
    ISHIGAMI_PARTS,
    ISHIGAMI_TOTAL,
    cube,
    ishigami,
    ishigami_runs,
    noise,
    product_indices,
    relative_error,
    sampled_totals,
)
from numpy.testing import assert_allclose, assert_array_equal

import rkhsmetamod as rk

BOX = (-np.pi, np.pi)


def flat(indices):
    return np.concatenate([indices.first, indices.total, indices.shapley])


def holds(ends, truth):
    return (ends[:, 0] <= truth) & (truth <= ends[:, 1])


def test_ishigami():
    model = rk.fit(*ishigami_runs(200), inputs=BOX)
    indices = model.sobol()
    assert_allclose(indices.first, ISHIGAMI_FIRST, atol=1e-3)
    assert_allclose(indices.total, ISHIGAMI_TOTAL, atol=1e-3)
    assert_allclose(indices.shapley, (ISHIGAMI_FIRST + ISHIGAMI_TOTAL) / 2, atol=1e-3)
    assert list(indices.terms)[:3] == [("x2",), ("x1",), ("x1", "x3")]
    assert indices.terms["x1", "x3"] == pytest.approx(ISHIGAMI_PARTS[2], abs=1e-3)
    assert model.variance == pytest.approx(13.8446, rel=1e-3)
    X, y = ishigami_runs(1000, seed=1)
    assert np.mean((model.predict(X) - y) ** 2) < 1e-4
    assert model.q2 > 0.9999
    assert model.noise_share < 1e-4


def test_g_function():
    c, X = np.array([0.2, 0.6, 0.8, 100, 100]), cube(200, 5)
    indices = rk.fit(X, np.prod((np.abs(4 * X - 2) + c) / (1 + c), axis=1), inputs=(0, 1)).sobol()
    assert_allclose([indices.first, indices.total], product_indices(1, 1 / (3 * (1 + c) ** 2)), atol=3e-3)


KINDS = {
    "ridge": lambda X: np.tanh(X @ [3, -2, 1.5, 1]),
    "product": lambda X: np.prod(X + np.array([0, 0.2, 0.5, -0.5]), axis=1),
    "branches": lambda X: np.minimum(X[:, 0] + X[:, 1], 2 * X[:, 2] * X[:, 3]),
    "jump": lambda X: (X[:, 0] > 0.4) * X[:, 1] + np.sin(9 * X[:, 2]),
}


# The kink of "branches" is oblique, so it is blurred, and the posterior's own variance counts in the indices too.
@pytest.mark.parametrize(("kind", "atol"), [("ridge", 1e-3), ("product", 1e-3), ("branches", 5e-3), ("jump", 1e-3)])
def test_indices_are_those_of_the_predictor_and_of_the_function(kind, atol):
    function, X, new = KINDS[kind], cube(250, 4), cube(20_000, 4, seed=1)
    model = rk.fit(X, function(X), inputs=(0, 1))
    indices = model.sobol()
    assert_allclose(indices.total, sampled_totals(model.predict), atol=atol)
    assert_allclose(indices.total, sampled_totals(function), atol=2 * atol)
    assert np.mean((model.predict(new) - function(new)) ** 2) < 0.03 * function(new).var()
    assert sum(indices.terms.values()) == pytest.approx(1, abs=atol)


@pytest.mark.parametrize("seed", range(12))
def test_results_are_ordered_and_finite_on_awkward_problems(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(3, 90), rng.integers(1, 7)
    X = rng.standard_normal((n, d)) ** rng.integers(1, 4, d)
    model = rk.fit(X, np.sin(X @ rng.standard_normal(d)) + X[:, 0] * X[:, -1] + rng.random() * noise(n, seed))
    s = model.sobol()
    assert np.all(s.first <= s.shapley + 1e-12)
    assert np.all(s.shapley <= s.total + 1e-12)
    assert np.isfinite([s.first_interval, s.total_interval]).all()
    assert np.isfinite(model.predict(100 * X, return_std=True)).all()
    assert model.q2 <= 1
    assert model.noise_share >= 0


def test_intervals_q2_and_noise_are_calibrated_on_random_products():
    covered, misses, widths, error_ratios, noise_ratios = [], [], [], [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        n, d = rng.integers(40, 120), rng.integers(2, 6)
        slopes, powers = rng.uniform(0.3, 2, d), rng.integers(1, 4, d)
        variances = slopes**2 * (1 / (2 * powers + 1) - 1 / (powers + 1) ** 2)
        noise_share = rng.uniform(0.02, 0.2)
        whole = (np.prod(1 + variances) - 1) / (1 - noise_share)
        X = rng.random((n + 2000, d))
        f = np.prod(1 + slopes * (X**powers - 1 / (powers + 1)), axis=1)
        model = rk.fit(X[:n], f[:n] + np.sqrt(noise_share * whole) * noise(n, seed), inputs=(0, 1))

        indices = model.sobol()
        truth = np.concatenate(product_indices(1, variances))
        ends = np.vstack([indices.first_interval, indices.total_interval])
        covered.extend(holds(ends, truth))
        misses.extend(np.abs(np.concatenate([indices.first, indices.total]) - truth))
        widths.extend(np.diff(ends).ravel())
        error = np.mean((model.predict(X[n:]) - f[n:]) ** 2) / whole + noise_share
        error_ratios.append((1 - model.q2) / error)
        noise_ratios.append(model.noise_share / noise_share)
    assert np.mean(misses) < 0.05
    assert np.mean(covered) == pytest.approx(0.9, abs=0.08)
    # For normal errors, a 90% interval is 4.1 times as wide as the mean miss.
    assert np.mean(widths) / np.mean(misses) == pytest.approx(4.1, rel=0.3)
    assert np.median(error_ratios) == pytest.approx(1, abs=0.15)
    assert np.median(noise_ratios) == pytest.approx(1, abs=0.15)


def test_inputs_that_act_only_together_are_found_among_many():
    X = cube(250, 30)
    y = 6 * (X[:, 7] - 0.5) * (X[:, 22] - 0.5) + X[:, 3] + 0.05 * noise(250)
    indices = rk.fit(X, y, inputs=(0, 1)).sobol()
    assert indices.terms["x8", "x23"] == pytest.approx(0.75, abs=0.03)
    assert np.delete(indices.total, [3, 7, 22]).sum() < 0.005


def test_noise_q2_and_std_are_honest():
    model = rk.fit(*ishigami_runs(400, sigma=1), inputs=BOX)
    X, y = ishigami_runs(4000, sigma=1, seed=1)
    mean, std = model.predict(X, return_std=True)
    assert model.noise_share == pytest.approx(1 / 14.84, rel=0.25)
    assert 1 - model.q2 == pytest.approx(np.mean((mean - y) ** 2) / y.var(), rel=0.25)
    scores = (mean - ishigami(X)) / std
    assert np.mean(np.abs(scores) < 1.645) > 0.75
    # A band can also cover by being too wide.
    assert np.sqrt(np.mean(scores**2)) > 0.6
    assert np.median(std) < 0.4


def test_intervals_and_bands_cover_at_their_level():
    slopes, models = np.array([3, 2, 1]), []
    for seed in range(40):
        X = cube(80, 3, seed)
        models.append(rk.fit(X, X @ slopes + 0.4 * noise(80, seed), inputs=(0, 1)))
    # The tolerances are two to three standard errors of a share of 120 trials.
    for level, tolerance in ((0.5, 0.12), (0.9, 0.08)):
        intervals = [holds(model.sobol(level).first_interval, slopes**2 / 14) for model in models]
        assert np.mean(intervals) == pytest.approx(level, abs=tolerance)
        bands = []
        for model, (k, slope) in itertools.product(models, enumerate(slopes)):
            curve = model.effect(k, level=level)
            bands.append(holds(np.column_stack([curve.lower, curve.upper]), slope * (curve.grid[0] - 0.5)))
        assert np.mean(bands) == pytest.approx(level, abs=tolerance)
    narrow, wide = (np.diff(models[0].sobol(level).first_interval) for level in (0.5, 0.99))
    assert np.all(narrow < wide)


@pytest.mark.parametrize(("n", "d"), [(5, 2), (15, 3), (30, 20), (60, 5), (100, 10), (300, 4)])
def test_pure_noise_gives_no_confident_index(n, d):
    for seed in range(5):
        model = rk.fit(cube(n, d, seed), noise(n, seed))
        assert model.sobol().total_interval[:, 0].max() < 0.05
        assert model.summary().startswith("The fit explains little")


def test_a_handful_of_rows_show_a_plane():
    X, new = cube(6, 2), cube(1000, 2, seed=1)
    model = rk.fit(X, X @ [2, 1], inputs=(0, 1))
    assert np.mean((model.predict(new) - new @ [2, 1]) ** 2) < 1e-3 * np.var(new @ [2, 1])
    assert_allclose(model.sobol().total, [0.8, 0.2], atol=0.01)


@pytest.mark.parametrize("n", [3, 6])
def test_a_handful_of_rows_leave_a_wave_open(n):
    X = cube(n, 2)
    y = np.sin(7 * X[:, 0]) + X[:, 1] ** 2
    model = rk.fit(X, y)
    assert "cannot be told from noise" in model.summary()
    assert_array_equal(model.sobol().total_interval, [[0, 1], [0, 1]])
    assert_allclose(model.predict(cube(10, 2, seed=1)), y.mean())


def test_two_rows_are_refused():
    X = cube(2, 2)
    with pytest.raises(ValueError, match="at least 3 rows"):
        rk.fit(X, X[:, 0])


def test_effects_match_the_analytic_terms():
    model = rk.fit(*ishigami_runs(200), inputs=BOX)
    curve = model.effect("x2")
    assert_allclose(curve.grid[0][[0, -1]], BOX)
    assert_allclose(curve.values, 7 * np.sin(curve.grid[0]) ** 2 - 3.5, atol=0.03)
    assert_allclose([curve.lower, curve.upper], [7 * np.sin(curve.grid[0]) ** 2 - 3.5] * 2, atol=0.05)
    assert np.all(curve.lower < curve.upper)
    a, b = np.linspace(-3, 3, 7), np.array([0.0, 2.0])
    surface = model.effect(("x3", "x1"), [b, a])
    assert_allclose(surface.values, np.outer(0.1 * (b**4 - np.pi**4 / 5), np.sin(a)), atol=0.02)
    assert_allclose(model.effect(2).values, 0, atol=0.02)


def test_effects_add_up_to_the_prediction():
    X = cube(80, 2)
    model = rk.fit(X, np.tanh(4 * X[:, 0] - 3 * X[:, 1]), inputs=(0, 1))
    a, b, both = (model.effect(term, points=9) for term in ("x1", "x2", "x1:x2"))
    predicted = model.predict(np.stack(np.meshgrid(*both.grid, indexing="ij"), -1).reshape(-1, 2))
    assert np.ptp(predicted - (a.values[:, None] + b.values + both.values).ravel()) < 1e-9


def test_max_order():
    X = cube(120, 4)
    for order in (1, 2):
        assert max(map(len, rk.fit(X, X.prod(1), max_order=order).sobol().terms)) == order


@pytest.mark.parametrize("kind", ["branches", "jump"])
def test_units_and_order_change_nothing(kind):
    X = cube(150, 4)
    y = KINDS[kind](X) + 0.05 * noise(150)
    expected, rows, columns = flat(rk.fit(X, y).sobol()), np.random.default_rng(0).permutation(150), [2, 0, 3, 1]
    assert_allclose(
        flat(rk.fit(X * [1e-13, -3, 1e13, 1] + [0, 5, 0, 1e6], -1e13 * y + 1e17).sobol()), expected, atol=1e-3
    )
    assert_allclose(flat(rk.fit(X, 1e-13 * y).sobol()), expected, atol=1e-3)
    assert_allclose(
        flat(rk.fit(X[rows][:, columns], y[rows]).sobol()), expected.reshape(3, 4)[:, columns].ravel(), atol=1e-3
    )


def test_many_rows_are_all_used():
    X, y = ishigami_runs(40_000, sigma=1)
    errors = [np.mean((rk.fit(X[:n], y[:n]).predict(X[:5000]) - ishigami(X[:5000])) ** 2) for n in (2000, 40_000)]
    assert errors[1] < errors[0] / 6


def test_summary():
    X, y = ishigami_runs(200)
    text = rk.fit(np.column_stack([X, cube(200, 1)]), y, inputs=[BOX] * 3 + [(0, 1)]).summary()
    assert "Q² = 0.9999" in text
    assert "x1 : x3      0.244" in text
    assert "Negligible (total index under 0.001): x4." in text


def test_a_jump_is_narrowed_by_more_rows():
    X = cube(60_000, 2)
    f = (X[:, 0] > 0.37) * (1 + X[:, 1])
    model = rk.fit(X[:30_000], f[:30_000] + 0.05 * noise(30_000))
    assert np.mean((model.predict(X[30_000:]) - f[30_000:]) ** 2) < 4e-4


@pytest.mark.parametrize("seed", range(6))
def test_a_numeric_flag_without_noise(seed):
    X = np.column_stack([np.random.default_rng(seed + 50).integers(0, 2, 100), cube(100, 1, seed)])
    assert_allclose(rk.fit(X, X.sum(1)).sobol().first, X.var(0) / X.var(0).sum(), atol=1e-3)


def test_inputs_that_are_equal_on_their_declared_scale():
    model = rk.fit([[0.0], [-6.5e-64], [-7e-64]], [-6.5e-64, -6.5e-64, 0], inputs=(-2.9e76, 0))
    assert "The fit explains little" in model.summary()


def test_an_outlier_is_named():
    X = cube(100, 3)
    assert "Row 3, where y is 30," in rk.fit(X, np.where(np.arange(100) == 3, 30, X[:, 0])).summary()


def test_totals_and_shapley_values_need_no_list_of_terms():
    X, slopes = cube(500, 22), np.linspace(0.5, 1.2, 22)
    indices = rk.fit(X, np.prod(1 + slopes * (X - 0.5), axis=1), inputs=(0, 1)).sobol()
    ratios = slopes**2 / 12
    # A term's share is 1 / its size, and the coefficients of this polynomial sum the terms of each size.
    shapley = [ratio * np.poly(-np.delete(ratios, k)) @ (1 / np.arange(1, 23)) for k, ratio in enumerate(ratios)]
    assert_allclose([indices.first, indices.total], product_indices(1, ratios), atol=1e-3)
    assert_allclose(indices.shapley, np.array(shapley) / (np.prod(1 + ratios) - 1), atol=1e-3)
    assert indices.shapley.sum() == pytest.approx(1)
    assert indices.terms["x1", "x2"] == pytest.approx(indices.first[0] * ratios[1], rel=0.02)
    assert np.all(np.diff(indices.total_interval) < 0.01)


def test_a_product_whose_variance_a_few_runs_hold():
    X = np.random.default_rng(1).random((600, 25))
    indices = rk.fit(X, np.prod(X + 0.5, axis=1), inputs=(0, 1)).sobol()
    assert_allclose(indices.total, product_indices(1, np.full(25, 1 / 12))[1], atol=1e-3)


def test_runs_that_surprise_a_tested_fit_do_not_wreck_it():
    def corner(U):
        return U[:, 2] + 8.0 * (U[:, 0] > 0.9) * (U[:, 1] > 0.9)

    X = np.random.default_rng(2).random((5000, 5))
    assert relative_error(rk.fit(X, corner(X), inputs=(0, 1), effort="quick"), corner, cube(20_000, 5, seed=9)) < 0.15


@pytest.mark.parametrize(
    ("function", "n", "most"),
    [
        (lambda U: U[:, 1] + 8.0 * (U[:, 0] > 0.998), 10_000, 0.05),
        (lambda U: 1.0 * (U[:, :2].sum(1) > 0.7), 4000, 0.05),
    ],
    ids=["rare step", "oblique step"],
)
def test_a_long_table_keeps_a_good_fit(function, n, most):
    X, new = cube(n, 4, seed=15), cube(20_000, 4, seed=9)
    assert np.mean((rk.fit(X, function(X)).predict(new) - function(new)) ** 2) < most * function(new).var()


def test_the_gradient_is_in_the_tables_units():
    U = cube(150, 3)
    X = {"load": 100 * U[:, 0], "span": np.exp(5 * U[:, 1]), "kind": np.where(U[:, 2] > 0.5, "a", "b")}
    model = rk.fit(X, 7 - X["load"] * np.log(X["span"]) * np.where(X["kind"] == "a", 2, 1))
    new = {"load": [30.0, 60.0], "span": [4.0, 20.0], "kind": ["a", "b"]}
    assert_allclose(model.gradient(new), [[-2 * np.log(4), -15, 0], [-np.log(20), -3, 0]], rtol=0.02)


def test_an_input_has_no_slope_where_it_does_not_apply():
    U = cube(150, 3)
    on = U[:, 0] > 0.4
    X = {"on": on, "gain": np.where(on, U[:, 1], np.nan), "load": U[:, 2]}
    model = rk.fit(X, np.where(on, 3 * U[:, 1], 0) + U[:, 2])
    new = {"on": [True, False], "gain": [0.5, np.nan], "load": [0.5, 0.5]}
    assert_allclose(model.gradient(new), [[0, 3, 1], [0, 0, 1]], atol=0.01)


def test_the_gradient_leaves_a_jump_out():
    X = cube(300, 2)
    assert_allclose(rk.fit(X, X[:, 0] + 2 * (X[:, 1] > 0.5)).gradient(X), np.tile([1, 0], (300, 1)), atol=0.01)


def test_indices_print_after_their_user_has_changed_them():
    X = cube(60, 2)
    indices = rk.fit(X, X.prod(axis=1), inputs=(0, 1)).sobol(0.8)
    changed = dataclasses.replace(indices, names=("a", "b"), first=[0.1, 0.2], total=np.float32([0.3, 0.9]))
    assert str(changed).splitlines()[1].split() == ["b", "0.200", "0.900", "0.500"]
    assert "80% interval" in changed._repr_html_()
    with pytest.raises(ValueError, match="3 names"):
        str(dataclasses.replace(indices, names=("a", "b", "c")))
