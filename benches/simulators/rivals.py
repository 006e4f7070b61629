"""What a Python user would fit instead, each as `fit(X, y) -> predict`.

Needs scikit-learn, openturns and pybass-emu, each only when it is called. Import `cases` first: it finds ../accuracy.
"""

import contextlib
import io
import time

import numpy as np
from peers import _chaos
from problems import Array, Function


def gaussian_process(X: Array, y: Array) -> Function:
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    kernel = ConstantKernel(1.0, (1e-3, 1e6)) * Matern(np.ones(X.shape[1]), (1e-2, 1e4), nu=2.5)
    return GaussianProcessRegressor(kernel + WhiteKernel(1e-2, (1e-10, 1.0)), normalize_y=True).fit(X, y).predict


def gaussian_process_of_root(X: Array, y: Array) -> Function:
    """An expert's remedy for a skewed output: the square root of the distance from its crowded end."""
    sign = np.sign(((y - y.mean()) ** 3).mean())
    end = (sign * y).min() - 1e-3 * y.std()
    predict = gaussian_process(X, np.sqrt(sign * y - end))
    return lambda Z: sign * (end + np.maximum(predict(Z), 0) ** 2)


def networks(X: Array, y: Array) -> Function:
    """The mean of three of scikit-learn's perceptrons."""
    from sklearn.neural_network import MLPRegressor

    options = {"activation": "tanh", "solver": "lbfgs", "alpha": 0.03, "max_iter": 700}
    members = [MLPRegressor(hidden_layer_sizes=(24, 12), random_state=k, **options) for k in range(3)]
    members = [member.fit(3.5 * (X - 0.5), (y - y.mean()) / y.std()) for member in members]
    return lambda Z: y.mean() + y.std() * np.mean([member.predict(3.5 * (Z - 0.5)) for member in members], axis=0)


def chaos(X: Array, y: Array) -> Function:
    """OpenTURNS's sparse polynomial chaos: the degree with the least corrected leave-one-out error."""
    results, start = [], time.process_time()
    for degree in range(2, 11):
        if time.process_time() - start > 1.5 or (result := _chaos(X, y, 0.75, degree)) is None:
            break
        results.append(result)
    model = min(results, key=lambda result: min(result.getErrorHistory())).getMetaModel()
    return lambda Z: np.asarray(model(Z)).ravel()


def splines(X: Array, y: Array) -> Function:
    """pyBASS, with its default chain."""
    import pyBASS

    np.random.seed(0)  # noqa: NPY002 (pyBASS draws from the global generator)
    with contextlib.redirect_stdout(io.StringIO()):
        model = pyBASS.bass(X, y, verbose=False)
    return lambda Z: model.predict(Z, mcmc_use=np.arange(49, model.nstore, 100)).mean(axis=0)


RIVALS = {fit.__name__: fit for fit in (gaussian_process, gaussian_process_of_root, networks, chaos, splines)}
