"""Life inside a Python process: signals, forks, threads, streams, files, pickles and type stubs."""

import contextlib
import dataclasses
import io
import os
import pickle
import re
import signal
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rkhsmetamod as rk

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="lists threads in /proc")
ESTIMATORS = {"penalized": lambda X, y: rk.fit_grid(X, y, gamma=0.01, frc=2000)[0], "fit": rk.fit}
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


INTERRUPTED_SESSION = """
import contextlib, os, signal, sys, threading, time
from types import SimpleNamespace
import numpy as np
import rkhsmetamod as rk

def thread_ids():
    return set(os.listdir("/proc/self/task")) if sys.platform == "linux" else set()

def press_ctrl_c():
    working.wait()
    workers.update(thread_ids() - before - {{str(threading.get_native_id())}})
    signal.raise_signal(signal.SIGINT)

# A process started in the background ignores the signal.
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X = rng.random((2000, 12))
Y = np.sin(X @ rng.normal(0, 3, (12, 2000)))
before, workers, working = thread_ids(), set(), threading.Event()
threading.Thread(target=press_ctrl_c, daemon=True).start()
try:
    # The first line of verbose output shows that the work has begun.
    with contextlib.redirect_stdout(SimpleNamespace(write=lambda text: working.set())):
        {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
assert workers or sys.platform != "linux"
while workers & thread_ids():
    time.sleep(0.01)
print("stopped", flush=True)
print(round({next_call}.sobol().first[0], 2))
"""


@posix_only
@pytest.mark.parametrize(
    ("call", "next_call"),
    [
        ("rk.fit(X, Y, n_threads=2, verbose=True)", "rk.fit(X[:50], X[:50, 0])"),
        (
            "rk.fit_grid(X, Y[:, 0], gamma=np.linspace(0, 1e-4, 50), frc=np.geomspace(1e3, 1e5, 50), n_threads=2, "
            "verbose=True)",
            "rk.fit_grid(X[:50, :3], X[:50, 0], gamma=0, frc=10)[0]",
        ),
    ],
    ids=["fit", "penalized"],
)
def test_ctrl_c_stops_the_work_and_leaves_the_interpreter_usable(call, next_call):
    """Each call would run for hours, so the session only ends in time if both it and its threads stop early."""
    code = INTERRUPTED_SESSION.format(call=call, next_call=next_call)
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert result.stdout.split() == ["interrupted", "stopped", "1.0"], result.stderr
    assert result.returncode == 0, result.stderr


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


@contextlib.contextmanager
def long_call_in_another_thread():
    """Keeps a long fit running on one core, and abandons it as Ctrl-C would."""
    X = np.random.default_rng(0).random((5000, 8))
    started, stop = threading.Event(), threading.Event()

    def progress(share):
        started.set()
        if stop.is_set():
            raise KeyboardInterrupt

    job = SimpleNamespace(n_threads=1, log=None, progress=progress)
    problem = rk._penalized.Problem(rk.gram_matrices(X), np.sin(9 * X.sum(axis=1)))
    with ThreadPoolExecutor(1) as executor:
        call = executor.submit(rk._core.group_lasso, problem, 1e-6, job)
        started.wait()
        try:
            yield
        finally:
            stop.set()
        assert isinstance(call.exception(), KeyboardInterrupt)


def thread_ids():
    return set(os.listdir("/proc/self/task"))


def wait_until(condition):
    """Threads end a little after they are told to."""
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("threads were left running")


def test_a_call_does_not_queue_behind_another_thread(small):
    with long_call_in_another_thread():
        assert rk.fit_grid(*small, gamma=0, frc=10, n_threads=1)[0].converged


@linux_only
def test_abandoned_work_keeps_its_threads_to_itself(small):
    grams, y = rk.gram_matrices(small[0]), small[1]
    # These push out any idle pool of one thread.
    for n_threads in range(2, 8):
        rk.mu_max(grams, y, n_threads=n_threads)
    before = thread_ids()
    with long_call_in_another_thread():
        assert thread_ids() - before
    wait_until(lambda: thread_ids() <= before)


@linux_only
def test_pools_are_reused_and_few_are_kept(small):
    grams, y = rk.gram_matrices(small[0]), small[1]
    at_first = len(thread_ids())
    for n_threads in range(20, 0, -1):
        rk.mu_max(grams, y, n_threads=n_threads)
    wait_until(lambda: len(thread_ids()) <= at_first + 4 + 3 + 2 + 1)
    before = thread_ids()
    with pytest.raises(ValueError, match="mu_g"):
        rk.group_lasso(grams, y, mu_g=-1, n_threads=2)
    rk.mu_max(grams, y, n_threads=2)
    assert thread_ids() <= before


@pytest.mark.parametrize(
    ("value", "expected"),
    [("3", 3), ("4,2,1", 4), (" 2\t", 2), (" 5 , 1", 5), ("+02", 2), ("1024", 1024)]
    + [(unusable, None) for unusable in ("", "0", "0,2", "-1", "two", "2.5", "1_0", "²", "1025", "9" * 5000)],
    ids=lambda value: repr(value)[:12],
)
def test_omp_num_threads(value, expected, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", value)
    assert rk._jobs.Job("").n_threads == expected
    assert rk._jobs.Job("", n_threads=7).n_threads == 7


def closed_stream():
    stream = io.StringIO()
    stream.close()
    return stream


@pytest.mark.parametrize("stderr", [None, closed_stream(), SimpleNamespace(write=len)], ids=["none", "closed", "bare"])
@pytest.mark.parametrize("options", [{}, {"progress": True}, {"verbose": True}], ids=str)
@pytest.mark.filterwarnings("error")
def test_any_stderr_will_do(stderr, options, small):
    with contextlib.redirect_stderr(stderr):
        assert rk.fit_grid(*small, gamma=0, frc=10, **options)[0].converged
        # A short fit ends before its bar is due.
        with rk._jobs.Job("fit", **options) as job:
            job.progress(0.5)


def test_a_stderr_that_only_writes_gets_the_bar():
    written = []
    with contextlib.redirect_stderr(SimpleNamespace(write=written.append)), rk._jobs.Job("fit", progress=True) as job:
        job.progress(0.5)
    assert "fit:" in "".join(written)


@pytest.fixture
def model(small):
    return rk.fit_grid(*small, gamma=0, frc=10)[0]


@pytest.fixture
def old_file(tmp_path):
    path = tmp_path / "model.rkm"
    path.write_text("old")
    return path


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755], ids=oct)
def test_save_keeps_permissions(mode, model, old_file):
    old_file.chmod(mode)
    model.save(old_file)
    assert stat.S_IMODE(old_file.stat().st_mode) == mode
    assert rk.load(old_file).criterion == model.criterion


@posix_only
def test_a_new_file_has_the_usual_permissions(model, old_file):
    model.save(old_file.with_name("new.rkm"))
    assert old_file.with_name("new.rkm").stat().st_mode == old_file.stat().st_mode


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
def test_save_keeps_the_owner_and_group(model, old_file):
    os.chown(old_file, 1234, 5678)
    model.save(old_file)
    assert (old_file.stat().st_uid, old_file.stat().st_gid) == (1234, 5678)


@posix_only
@pytest.mark.parametrize("dangling", [False, True])
def test_save_follows_a_chain_of_relative_links(dangling, model, old_file, tmp_path, monkeypatch):
    if dangling:
        old_file.unlink()
    monkeypatch.chdir(tmp_path)
    Path("links").mkdir()
    Path("first").symlink_to("links/second")
    Path("links/second").symlink_to("../model.rkm")
    model.save("first")
    assert (os.readlink("first"), os.readlink("links/second")) == ("links/second", "../model.rkm")
    assert rk.load(old_file).criterion == model.criterion


@posix_only
@pytest.mark.parametrize("make", [Path.mkdir, lambda path: os.mkfifo(path), lambda path: path.symlink_to(path)])
def test_save_refuses_a_folder_a_pipe_and_a_loop(make, model, tmp_path):
    path = tmp_path / "odd"
    make(path)
    before = path.lstat()
    with pytest.raises(OSError, match="odd"):
        model.save(path)
    assert path.lstat().st_ino == before.st_ino
    assert list(tmp_path.iterdir()) == [path]


def test_save_refuses_a_read_only_file(model, old_file):
    old_file.chmod(0o444)
    if os.access(old_file, os.W_OK):
        pytest.skip("root may write to any file")
    with pytest.raises(PermissionError, match=old_file.name):
        model.save(old_file)
    assert old_file.read_text() == "old"


@posix_only
@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_is_cut_short_leaves_the_old_file_and_shows_nothing(killed, old_file, tmp_path):
    old_file.chmod(0o600)
    code = f"""
import os, resource, signal
import rkhsmetamod as rk
model = rk.fit_grid([[0], [0.5], [1]], [0, 1, 2], gamma=0, frc=10)[0]
os.umask(0)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
model.save({str(old_file)!r})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == (-signal.SIGXFSZ if killed else 1), result.stderr
    if not killed:
        assert re.search(f"OSError: .*{old_file.name}", result.stderr)
    assert old_file.read_text() == "old"
    # A killed process leaves its partial file as it was while being written.
    assert [stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()] == [0o600] * (2 if killed else 1)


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
