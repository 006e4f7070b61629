"""Times every public feature at n and 10 n, through Python and then Rust, on functions that nothing was tuned to.

python benches/features.py [N] [--no-rust]
"""

import pickle
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from timing import in_child

import rkhsmetamod as rk


def features(n, folder):
    """From each feature's name to a call, on a skewed design of eight inputs."""
    rng = np.random.default_rng(0)
    X, points = rng.beta(1.5, 2.5, (n, 8)), rng.random((1_000_000, 8))
    z = X.T
    y = (
        np.log1p(5 * z[0] * z[1])
        + np.hypot(z[2] - 0.4, z[3] - 0.3)
        + z[4] / (0.3 + z[0])
        + 0.05 * rng.standard_normal(n)
    )
    grams, grid = rk.gram_matrices(X), {"gamma": [0, 0.01], "frc": [8, 32, 128]}
    model, penalized = rk.fit(X, y), rk.fit_grid(X, y, **grid)[-1]
    model.save(folder / "model.rkm")
    columns = {f"x{k}": values for k, values in enumerate(z)}
    kernels = ("matern", "brownian", "gaussian", "linear", "quad")
    return {f"fit_grid, {kernel}": partial(rk.fit_grid, X, y, kernel=kernel, **grid) for kernel in kernels} | {
        "gram_spectra, n / 10": partial(rk.gram_spectra, X[: n // 10]),
        "group_lasso_q": partial(rk.group_lasso_q, grams, y, q=6),
        "cross_validate": partial(rk.cross_validate, X, y, **grid),
        "penalised sobol": penalized.sobol,
        "penalised predict, 10,000": partial(penalized.predict, points[:10_000]),
        "fit": partial(rk.fit, X, y),
        "fit, declared laws": partial(rk.fit, X, y, inputs=stats.beta(1.5, 2.5)),
        "fit, categories": partial(rk.fit, columns | {"x4": np.array(list("abcdef"))[(6 * z[4]).astype(int)]}, y),
        "fit, groups": partial(rk.fit, X, y, groups={"a": [0, 1], "b": [2, 3]}),
        "fit, 30 outputs": partial(rk.fit, X, y[:, None] + np.outer(z[5], np.linspace(0, 2, 30))),
        "sobol": model.sobol,
        "summary": model.summary,
        "effect, surface": partial(model.effect, (0, 1)),
        "predict, one row": partial(model.predict, points[:1]),
        "predict, a million": partial(model.predict, points),
        "predict with std, 10,000": partial(model.predict, points[:10_000], return_std=True),
        "save": partial(model.save, folder / "copy.rkm"),
        "load": partial(rk.load, folder / "model.rkm"),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
    }


if __name__ == "__main__":
    n = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdecimal() else 500
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        small, large = features(n, Path(first)), features(10 * n, Path(second))
        print(f"| feature | n = {n} | n = {10 * n} |\n|---|---|---|")
        baseline = in_child(int)[1]
        for name in small:
            runs = [in_child(calls[name]) for calls in (small, large)]
            cells = [
                f"{1e3 * seconds:,.{2 if seconds < 0.01 else 0}f} ms, {peak - baseline:.0f} MB"
                for seconds, peak, _ in runs
            ]
            print("|", " | ".join([name, *cells]), "|", flush=True)
    if "--no-rust" not in sys.argv:
        subprocess.run(
            ["cargo", "bench", "--bench", "hot_loops", "--", "--quick"], check=True, cwd=Path(__file__).parent
        )
