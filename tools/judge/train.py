"""Rebuild the bundled model from the corpus."""

from pathlib import Path

import numpy as np
from dataset import read_corpus, read_lexicon
from scipy import optimize, sparse, special

from shiftgear.judges.builtin.features import extract
from shiftgear.judges.builtin.model import BUNDLED_PATH, Calibration, Model, feature_key

turns, lexicon = read_corpus(), read_lexicon()
columns: dict[int, int] = {}
cells = [
    (value, row, columns.setdefault(feature_key(name), len(columns)))
    for row, turn in enumerate(turns)
    for value, names in extract(turn.prompt, lexicon).groups
    for name in names
]
values, rows, cols = zip(*cells, strict=True)
matrix = sparse.csr_array((values, (rows, cols)))
keep = np.bincount(cols) > 1
matrix = matrix[:, keep]


def fit(target, weight):
    def loss(w):
        z = matrix @ w
        value = (weight * (np.logaddexp(0, z) - target * z)).sum() + 0.05 * w @ w
        return value, matrix.T @ (weight * (special.expit(z) - target)) + 0.1 * w

    return optimize.minimize(loss, np.zeros(matrix.shape[1]), jac=True, method="L-BFGS-B").x


level = np.array([turn.level for turn in turns])
later = np.array([bool(turn.history) for turn in turns])
own = np.where(later, 0.3, 1.0)
heads = [
    fit(level >= 2, own),
    fit(level == 1, own * (level < 2)),
    fit(level == 3, own * (level >= 2)),
    fit(np.array([turn.orchestrate for turn in turns]), own),
    fit(later & (level > 0), np.where(later, 1.0, 0.2)),
    fit(np.array([any(w in t.prompt for w in ("still", "还是")) for t in turns]), later * 1.0),
]
table = dict(zip(np.array(list(columns))[keep].tolist(), np.array(heads).T.tolist(), strict=True))
Path(BUNDLED_PATH).write_bytes(Model.build(table, lexicon, Calibration()).to_bytes())
