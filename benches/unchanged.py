"""Shows that a change to the code moves no result: predictions, indices, intervals, effects and summaries.

    python benches/unchanged.py record before.pickle     # on the old build
    python benches/unchanged.py compare before.pickle    # on the new one

Names after the file choose among the cases. A fit amplifies round-off, so use one machine for both.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np
from scipy import stats

import rkhsmetamod as rk

sys.path.append(str(Path(__file__).with_name("accuracy")))
TOLERANCE = 1e-9


def cube(n, d, seed=0):
    return np.random.default_rng(seed).random((n, d))


def noise(n):
    return np.random.default_rng(1).standard_normal(n)


def benchmark_cases():
    from more_problems import more_problems
    from problems import PROBLEMS

    return {name: (*problem.sample(0), {"inputs": (0, 1)}) for name, problem in (PROBLEMS | more_problems()).items()}


def table_cases():
    X = cube(240, 4)
    a, b, c, d = X.T
    y = np.exp(a * b) + np.sin(4 * c) * d + 0.02 * noise(240)
    level = (3 * d).astype(int)
    skewed = np.column_stack([stats.lognorm(1.5).ppf(a), stats.norm.ppf(b), stats.poisson(3).ppf(c), d])
    laws = [stats.lognorm(1.5), stats.norm(), stats.poisson(3), (0, 1)]
    switched = np.column_stack([a, level, np.where(level == 0, np.nan, c)])
    wide = cube(500, 22)
    return {
        "observed laws": (skewed, y, {}),
        "declared laws": (skewed, y, {"inputs": laws}),
        "category": ({"a": a, "b": b, "kind": np.array(["x", "y", "z"])[level]}, a * (1 + level) + b**2, {}),
        "found group": (np.column_stack([a, a + 0.2 * b, c, d]), y, {}),
        "declared group": (X, y, {"inputs": (0, 1), "groups": {"g": [0, 2]}, "max_order": 2}),
        "additive": (X, y, {"max_order": 1}),
        "condition": (switched, a + np.where(level == 0, 0, c) * a, {}),
        "failures": (X, np.where(a > 0.8, np.nan, y), {"missing": "drop"}),
        "blind spot": (X * [0.6, 1, 1, 1], y, {"inputs": (0, 1)}),
        "replicates": (np.repeat(X[:80], 3, axis=0), np.repeat(y[:80], 3) + 0.1 * noise(240), {}),
        "units": (X, y, {"units": np.arange(240) // 6}),
        "outlier": (X, np.where(np.arange(240) == 7, 40, y), {"failure_codes": []}),
        "noise": (X, noise(240), {}),
        "constant": (X, np.ones(240), {}),
        "handful": (X[:6, :2], a[:6], {}),
        "unlisted terms": (wide, np.prod(1 + np.linspace(0.5, 1.2, 22) * (wide - 0.5), axis=1), {"inputs": (0, 1)}),
        "series": (X, np.sin(a[:, None] + np.linspace(0, 3, 14) * b[:, None]) + c[:, None], {}),
        "rough series": (X, y[:, None] + np.outer(np.sin(9 * a * d), [0.4, 0.2, 0, 0, 0.1, 0.4]), {}),
        "mixed outputs": (X, np.column_stack([y, -y + 0.1 * a, np.ones(240), y + 0.3 * noise(240), c, noise(240)]), {}),
    }


def long_cases():
    functions = {
        "jump": lambda X: (X[:, 0] > 0.37) * (1 + X[:, 1]) + X[:, 2] * X[:, 3],
        "rare region": lambda X: np.exp(-40 * ((X - 0.3) ** 2).sum(axis=1)),
        "oblique jump": lambda X: 1.0 * (X.sum(axis=1) > 3.1),
        "rare step": lambda X: X[:, 1] + 8.0 * (X[:, 0] > 0.998),
        "oblique step": lambda X: 1.0 * (X[:, :2].sum(axis=1) > 0.7),
        "corner": lambda X: 1 / (0.02 + X.prod(axis=1)) * (X[:, 0] < 0.1),
    }
    cases = {}
    for n in (1500, 5000, 12_000):
        X = cube(n, 4, seed=15)
        cases |= {f"{name}, {n}": (X, function(X), {"failure_codes": []}) for name, function in functions.items()}
    X = cube(7000, 30)
    cases["weak input"] = (X, np.sin(5 * X[:, 0]) * X[:, 1] + 0.12 * X[:, 17] + 0.3 * noise(7000), {})
    X = cube(6000, 3)
    cases["large units"] = (X, X[:, 0] * X[:, 1] + 0.1 * noise(6000), {"units": np.arange(6000) % 4})
    return cases


def indices_of(indices):
    names = ("first", "total", "shapley", "first_interval", "total_interval")
    arrays = {name: getattr(indices, name) for name in names if getattr(indices, name) is not None}
    return arrays | {"terms": np.array(list(indices.terms.values()))}


def results_of(X, y, options):
    """Numbers in the output's units are divided by its spread."""
    model = rk.fit(X, y, **options)
    spread = np.nanstd(y) or 1.0
    near = X if isinstance(X, dict) or np.isnan(X).any() else 1.3 * X[:150] - 0.3 * X[:150][::-1]
    mean, std = model.predict(near, return_std=True)
    results = indices_of(model.sobol()) | {"mean": mean / spread, "std": std / spread, "summary": model.summary()}
    results |= {"q2": model.q2, "noise share": model.noise_share}
    single = model[0] if isinstance(model, rk.MultiOutputModel) else model
    results["left out"] = single.left_out().predicted / spread
    for term in [0, (0, 1)]:
        effect = single.effect(term, points=9)
        results[f"effect {term}"] = np.array([effect.values, effect.std, effect.lower, effect.upper]) / spread
    return results


def penalized_results(kernel, n):
    X = cube(n, 4)
    fit = rk.fit_grid(X, np.prod(1 + np.sin(5 * X[:, :3]), axis=1), kernel=kernel, gamma=0.01, frc=[8, 200])[-1]
    return indices_of(fit.sobol()) | {"mean": fit.predict(cube(50, 4, seed=2)), "criterion": fit.criterion / n}


def difference(old, new):
    if isinstance(old, str):
        return float(old != new)
    return np.abs(np.subtract(old, new)).max(initial=0.0) if np.shape(old) == np.shape(new) else np.inf


def main(action, path, *chosen):
    tables = benchmark_cases() | table_cases() | long_cases()
    cases = {name: (results_of, table) for name, table in tables.items()}
    for kernel in ("matern", "brownian", "gaussian", "linear", "quad"):
        cases |= {f"{kernel}, {n}": (penalized_results, (kernel, n)) for n in (100, 3000)}
    recorded = pickle.loads(Path(path).read_bytes()) if action == "compare" else {}
    moved = []
    for name in chosen or cases:
        start = time.perf_counter()
        compute, arguments = cases[name]
        results = compute(*arguments)
        seconds = time.perf_counter() - start
        old, old_seconds = recorded.setdefault(name, (results, seconds))
        differences = {key: difference(old[key], results[key]) for key in old}
        worst = max(differences, key=lambda key: np.nan_to_num(differences[key], nan=np.inf))
        print(f"{name:22} {old_seconds:6.2f} s, then {seconds:6.2f} s; moved by {differences[worst]:.1e} ({worst})")
        if not differences[worst] <= TOLERANCE:
            moved.append(name)
    if action == "record":
        Path(path).write_bytes(pickle.dumps(recorded))
    return f"Moved by more than {TOLERANCE}: {', '.join(moved)}" if moved else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
