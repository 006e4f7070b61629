"""Life inside a Python process: signals, forks, threads, pickles and type stubs."""

import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rkhsmetamod as rk

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
ESTIMATORS = {"penalized": lambda X, y: rk.fit_grid(X, y, gamma=0.01, frc=2000)[0], "fit": rk.fit}
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


@posix_only
@each_estimator
def test_ctrl_c_interrupts_and_leaves_the_interpreter_usable(estimator, small):
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 20))
    # A process started in the background ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread can only run if the GIL is released.
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        estimator(X, np.sin(X.sum(axis=1)))
    assert estimator(*small).sobol().first[0] > 0.3


@posix_only
@each_estimator
@pytest.mark.filterwarnings("ignore:.*fork")
def test_fit_fork_fit(estimator, small):
    expected = estimator(*small).sobol().total
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if np.array_equal(estimator(*small).sobol().total, expected) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@each_estimator
def test_fits_from_several_threads_agree(estimator, small):
    with ThreadPoolExecutor(4) as pool:
        predictions = list(pool.map(lambda _: estimator(*small).predict(small[0]), range(8)))
    assert_array_equal(predictions, [estimator(*small).predict(small[0])] * 8)


@each_estimator
def test_models_are_frozen_and_pickle(estimator, small):
    model = estimator(*small)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(small[0]), model.predict(small[0]))
    assert pickle.loads(pickle.dumps(model.sobol())).terms == model.sobol().terms
    assert len(repr(model)) < 120
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.q2 = 1


def test_other_results_pickle(small):
    X, y = small
    for grams in (rk.gram_matrices(X), rk.gram_spectra(X)):
        assert rk.mu_max(pickle.loads(pickle.dumps(grams)), y) == rk.mu_max(grams, y)
    for result in (rk.fit_qmax(X, y, gamma=[0, 0.1], qmax=3), rk.cross_validate(X, y, gamma=0, frc=[5, 50])):
        assert_array_equal(
            pickle.loads(pickle.dumps(result)).grid.prediction_error(X, y), result.grid.prediction_error(X, y)
        )


def test_the_stub_matches_the_extension(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\nfollow_imports = silent\n")
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "mypy.ini", "rkhsmetamod._core"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_oversized_jobs_are_refused_under_a_memory_cap():
    code = """
import resource
import numpy as np
import rkhsmetamod as rk
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
table = lambda *shape: np.broadcast_to(0.5, shape)
for job in (
    lambda: rk.fit(table(10**8, 10), table(10**8)),
    lambda: rk.fit(table(10**6, 400), table(10**6)),
    lambda: rk.fit_grid(table(10**8, 10), table(10**8), gamma=0, frc=2),
    lambda: rk.gram_matrices(table(50, 300), max_order=6),
    lambda: rk.gram_spectra(table(20_000, 10)),
):
    try:
        job()
    except ValueError as error:
        print(error)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=environment)
    assert result.stdout.count("needed, but the limit is") == 5, result.stdout + result.stderr
