"""The plots show the right numbers, and awkward names fit in them as text."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from functions import cube
from matplotlib import pyplot
from numpy.testing import assert_allclose

import rkhsmetamod as rk

matplotlib.use("Agg")
NAMES = [r"cost $\oops{ and $", "_a <b>", "a very long name of an input, " * 6]
X = pd.DataFrame(cube(80, 3), columns=NAMES)
y = pd.Series(X.iloc[:, 0] * (1 + 3 * X.iloc[:, 1]) + X.iloc[:, 2], name="$ per $_")
MODEL = rk.fit(X.assign(kind=["$p$", "q"] * 40), y)
SERIES = rk.fit(X, pd.DataFrame({f"${k}_$": y + k * X.iloc[:, 2] for k in range(4)}))
VALIDATION = rk.cross_validate(X, y, gamma=[0, 0.01], frc=[2, 20, 200])
PLOTS = {
    "convergence": ([MODEL, MODEL.with_inputs({1: (0, 0.5)})],),
    "distribution": (MODEL,),
    "indices": (MODEL,),
    "interactions": (MODEL,),
    "main_effect": (MODEL, "kind"),
    "pair_surface": (MODEL, NAMES[0], NAMES[2]),
    "left_out": (MODEL,),
    "indices_over_time": (SERIES,),
    "penalty_path": (VALIDATION.grid,),
    "prediction_errors": (VALIDATION,),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", rk.plot.__all__)
def test_each_plot_fits_its_figure_and_takes_axes(name):
    figure = getattr(rk.plot, name)(*PLOTS[name]).figure
    figure.savefig(io.BytesIO())
    assert np.all(figure.get_tightbbox().size <= figure.get_size_inches() + 0.05)
    ax = pyplot.subplots()[1]
    assert getattr(rk.plot, name)(*PLOTS[name], ax=ax) is ax


def test_bars_and_curves_hold_the_numbers():
    indices = MODEL.sobol()
    order = np.argsort(-indices.total)
    assert_allclose(
        [bar.get_width() for bar in rk.plot.indices(MODEL).patches], np.r_[indices.first[order], indices.total[order]]
    )
    assert rk.plot.interactions(MODEL).images[0].get_array().max() == pytest.approx(
        indices.terms[tuple(NAMES[:2])], abs=1e-3
    )
    assert_allclose(rk.plot.main_effect(MODEL, 0).lines[-1].get_ydata(), MODEL.effect(0, points=201).values)
    assert "_a <b>" in [label.get_text() for label in rk.plot.indices_over_time(SERIES).get_legend().get_texts()]


def test_plots_of_a_limit_hold_the_numbers():
    event = MODEL.exceedance(above=3)
    ax = rk.plot.distribution(MODEL, above=3)
    values, probabilities = ax.lines[0].get_data()
    assert np.interp(3, values, probabilities) == pytest.approx(1 - event.probability.value, abs=0.003)
    assert str(event.probability) in ax.get_title()
    bars = rk.plot.indices(event)
    assert max(bar.get_width() for bar in bars.patches) == event.sobol().total.max()
    steps = rk.plot.convergence([MODEL, MODEL], above=3)
    assert_allclose(steps.lines[0].get_xydata(), [[80, event.probability.value]] * 2)
    for axes in (ax, bars, steps):
        axes.figure.savefig(io.BytesIO())


def test_convergence_needs_models_of_one_study():
    with pytest.raises(TypeError, match="list of models"):
        rk.plot.convergence(MODEL)
    with pytest.raises(ValueError, match="same inputs"):
        rk.plot.convergence([MODEL, SERIES[0]])


def test_fifty_labels_do_not_overlap():
    points = cube(100, 50)
    ax = rk.plot.indices(rk.fit(points, points[:, 0]))
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 50
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
