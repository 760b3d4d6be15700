"""Logistic regression over the judge's features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special  # type: ignore[import-untyped]

from shiftgear.judges.builtin.features import Features

Vector = NDArray[np.float64]

# These kinds describe the prompt's shape, where rarity in one class says nothing.
_UNSCALED_KINDS = ("s", "l", "c")
_NAIVE_BAYES_SHARE = 0.7


class Examples(NamedTuple):
    """What one head learns from: a target probability and a weight for rows of a Table."""

    rows: NDArray[np.intp]
    targets: Vector
    weights: Vector


class Table:
    """A row of feature values for each message. Features seen only once are left out."""

    def __init__(self, messages: Sequence[Features]) -> None:
        columns: dict[str, int] = {}
        cells = [
            (group.value, row, columns.setdefault(name, len(columns)))
            for row, features in enumerate(messages)
            for group in features.groups
            for name in group.names
        ]
        values, rows, positions = zip(*cells, strict=True)
        matrix = sparse.csr_array((values, (rows, positions)))
        repeated = np.flatnonzero((matrix > 0).sum(axis=0) > 1)
        names = list(columns)
        self.matrix = matrix[:, repeated]
        self.names = [names[column] for column in repeated]
        self._kinds = np.array([name[0] for name in self.names])

    def fit(self, examples: Examples, *, penalty: float, without: str = "") -> Vector:
        """Return a weight for each name, using no feature of the kinds listed in `without`."""
        matrix = self.matrix[examples.rows]
        scale = np.where(np.isin(self._kinds, _UNSCALED_KINDS), 1.0, _contrast(matrix, examples))
        scale[np.isin(self._kinds, list(without))] = 0
        scaled = (matrix @ sparse.diags_array(scale)).tocsr()
        return scale * fit_logistic(scaled, examples.targets, examples.weights, penalty)


def fit_logistic(
    matrix: sparse.csr_array | Vector, targets: Vector, weights: Vector, penalty: float
) -> Vector:
    def loss(solution: Vector) -> tuple[float, Vector]:
        odds = matrix @ solution
        misfit = weights @ (np.logaddexp(0, odds) - targets * odds)
        gradient = matrix.T @ (weights * (special.expit(odds) - targets))
        return misfit + penalty / 2 * solution @ solution, gradient + penalty * solution

    start = np.zeros(matrix.shape[1])
    result = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    return np.asarray(result.x)


def _contrast(matrix: sparse.csr_array, examples: Examples) -> Vector:
    """Naive Bayes scaling: a feature that one class favours is penalised less."""
    present = (matrix > 0).T.astype(float)
    positive = present @ (examples.weights * examples.targets) + 1
    negative = present @ (examples.weights * (1 - examples.targets)) + 1
    ratio = np.abs(np.log(positive / positive.sum() * negative.sum() / negative))
    return np.asarray(1 - _NAIVE_BAYES_SHARE + _NAIVE_BAYES_SHARE * ratio)
