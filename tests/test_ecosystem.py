"""scikit-learn, Dask, notebooks, progress bars, designs and test functions."""

import os
import subprocess
import sys
from unittest import mock
from xml.etree import ElementTree

import joblib
import numpy as np
import pandas as pd
import pytest
from functions import ISHIGAMI_TOTAL, cube, noise
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import rkhsmetamod as rk
from rkhsmetamod.sklearn import HoeffdingRegressor, RidgeGroupSparseRegressor

X = pd.DataFrame(cube(80, 3) * [1, 100, 1e-3], columns=["a", "b", "c"])
y = np.exp(X.a + X.b / 100)


@parametrize_with_checks([HoeffdingRegressor(), RidgeGroupSparseRegressor()])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("regressor", [HoeffdingRegressor(), RidgeGroupSparseRegressor()])
def test_composition(regressor):
    inner = TransformedTargetRegressor(regressor, func=np.log, inverse_func=np.exp)
    grid = {"transformedtargetregressor__regressor__max_order": [1, 2]}
    assert GridSearchCV(make_pipeline(StandardScaler(), inner), grid, cv=3).fit(X, y).best_score_ > 0.98
    indices = regressor.fit(X, y).sobol()
    assert indices.names == ("a", "b", "c")
    assert indices.total[2] < 0.01


def test_the_regressor_takes_categories():
    table = X.assign(kind=["p", "q"] * 40)
    assert cross_val_score(HoeffdingRegressor(), table, y * (1 + (table.kind == "q")), cv=3).min() > 0.99


DASK_SESSION = """
import os
from distributed import Client
{before}
with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
    from rkhsmetamod._jobs import Job
    print(Job("").n_threads, client.submit(lambda: Job("").n_threads).result())
print(Job("").n_threads)
os.environ["OMP_NUM_THREADS"] = "3"
print(Job("").n_threads)
"""


@pytest.mark.parametrize(
    ("exported", "before", "expected"),
    [
        ({}, "", "None 1 None 3"),
        ({}, "os.environ['OMP_NUM_THREADS'] = '1'", "1 1 1 3"),
        pytest.param(
            {"MALLOC_TRIM_THRESHOLD_": "65536", "OMP_NUM_THREADS": "1"},
            "",
            "1 1 1 3",
            marks=pytest.mark.skipif(os.name != "posix", reason="needs the environment that a process started with"),
        ),
    ],
    ids=["by Dask", "by the program", "by the shell"],
)
def test_an_allowance_binds_the_client_unless_dask_set_it(exported, before, expected):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "MALLOC_"))}
    command = [sys.executable, "-c", DASK_SESSION.format(before=before)]
    result = subprocess.run(command, capture_output=True, text=True, env=environment | exported)
    assert result.stdout.split() == expected.split(), result.stderr


def test_joblib_workers_keep_their_allowance():
    with joblib.parallel_config(backend="loky", inner_max_num_threads=3):
        assert joblib.Parallel(n_jobs=2)([joblib.delayed(lambda: rk._jobs.Job("").n_threads)()]) == [3]


@mock.patch.dict(os.environ)  # Dask sets its thread limits in this process too.
def test_a_dask_cluster_gives_the_same_fits():
    from distributed import Client, LocalCluster

    Y = np.column_stack([y, y + 0.1 * X.a, X.c, noise(80)])
    Y[5, 2] = np.nan
    expected = rk.fit(X, Y, missing="drop").predict(X), cross_val_score(HoeffdingRegressor(), X, y, cv=3)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        assert_array_equal(rk.fit(X, Y, missing="drop", n_jobs=-1).predict(X), expected[0])
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
        assert_array_equal(cross_val_score(HoeffdingRegressor(), X, y, cv=3, n_jobs=-1), expected[1])
        assert set(client.run(lambda: rk._jobs.Job("").n_threads).values()) == {1}


def test_notebook_views_keep_names_as_text():
    name = '<img src=x onerror="1"> & $a$'
    table = pd.DataFrame(cube(40, 2), columns=[name, "b"])
    outputs = pd.DataFrame({f"{name}!": table.prod(axis=1), "<i>": table.b})
    model = rk.fit(table, outputs)
    for shown in (model, model[0], model.sobol(), rk.fit_grid(table, table.b, gamma=0, frc=9)[0]):
        page = ElementTree.fromstring(shown._repr_html_())
        assert name in ["".join(cell.itertext()) for cell in page.iter("td")]
        assert not {"img", "i"} & {element.tag for element in page.iter()}


@pytest.mark.parametrize(
    ("terminal", "progress", "shown"),
    [(False, None, False), (True, None, True), (True, False, False), (False, True, True)],
)
def test_progress_bar(terminal, progress, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(rk._jobs, "BAR_DELAY_SECONDS", 0)
    points = cube(300, 5)
    rk.fit(points, points.max(1), progress=progress)
    assert ("fit:" in capsys.readouterr().err) == shown


def test_the_base_install_is_light_and_names_missing_extras():
    code = """
import sys
import rkhsmetamod as rk
assert not {"scipy", "pandas", "polars", "matplotlib", "sklearn", "joblib", "tqdm", "narwhals"} & set(sys.modules)
sys.modules.update(dict.fromkeys(["scipy", "pandas", "matplotlib", "sklearn", "joblib"]))
model = rk.fit([[0], [1], [2], [3]], [0, 1, 2, 3])
for use in (lambda: rk.plot, lambda: rk.sklearn, lambda: rk.design([(0, 1)], 5), model.sobol().to_frame):
    try:
        use()
    except ImportError as error:
        print(str(error).split("pip install ")[1])
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["matplotlib", "scikit-learn", "scipy", "pandas"]


@pytest.mark.parametrize("name", ["g_function", "ishigami", "borehole"])
def test_known_indices_agree_with_scipy(name):
    function = getattr(rk.test_functions, name)()
    laws = [stats.uniform(low, high - low) for low, high in function.inputs.values()]
    sampled = stats.sobol_indices(func=lambda x: function(x.T), n=2**16, dists=laws, rng=0)
    assert_allclose([function.first, function.total], [sampled.first_order, sampled.total_order], atol=1e-3)


def test_a_design_follows_its_laws_and_feeds_fit():
    inputs = {"a": (2, 4), "b": stats.lognorm(1), "kind": {"p": 0.25, "q": 0.75}}
    runs = rk.design(inputs, 40)
    assert_array_equal(np.sort(np.floor(20 * (runs["a"] - 2))), np.arange(40))
    assert_array_equal(np.sort(np.floor(40 * inputs["b"].cdf(runs["b"]))), np.arange(40))
    assert list(runs["kind"]).count("p") == 10
    function = rk.test_functions.ishigami()
    runs = rk.design(function.inputs, 100)
    assert_allclose(rk.fit(runs, function(runs), inputs=function.inputs).sobol().total, ISHIGAMI_TOTAL, atol=0.005)
    assert rk.design({"num_vars": 2, "names": ["u", "v"], "bounds": [[0, 1], [5, 6]]}, 7).shape == (7, 2)
    with pytest.raises(TypeError, match="each column"):
        rk.design((0, 1), 5)
