"""Parameters as flat vectors, written apart from the runtime's own layout."""

from typing import NamedTuple

import numpy as np
from scipy import special


class Kind(NamedTuple):
    """How a value maps to its declared entries and to unconstrained ones, and back."""

    entries: object = np.ravel
    from_entries: object = np.reshape
    free: object = np.ravel
    from_free: object = np.reshape


def _lower(matrices):
    return matrices[..., *np.tril_indices(matrices.shape[-1])].ravel()


def _triangular(entries, shape):
    matrices = np.zeros(shape)
    matrices[..., *np.tril_indices(shape[-1])] = entries.reshape(*shape[:-2], -1)
    return matrices


def _symmetric(entries, shape):
    lower = _triangular(entries, shape)
    return lower + np.tril(lower, -1).mT


def _with_last(entries, shape, last):
    first = entries.reshape(*shape[:-1], -1)
    return np.concatenate([first, last(first.sum(-1, keepdims=True))], axis=-1)


def _below_zeros(entries, shape):
    return np.vstack([np.zeros(shape[1]), entries.reshape(-1, shape[1])])


def _through(forward, back):
    return Kind(free=lambda v: forward(v).ravel(), from_free=lambda e, s: back(e).reshape(s))


REAL = Kind()
POSITIVE = _through(np.log, np.exp)
UNIT = _through(special.logit, special.expit)
SIMPLEX = Kind(
    lambda shares: shares[..., :-1].ravel(),
    lambda entries, shape: _with_last(entries, shape, lambda total: 1 - total),
    lambda shares: np.log(shares[..., :-1] / shares[..., -1:]).ravel(),
    lambda free, shape: special.softmax(_with_last(free, shape, np.zeros_like), axis=-1),
)
COVARIANCE = Kind(
    _lower,
    _symmetric,
    lambda matrices: _lower(np.linalg.cholesky(matrices)),
    lambda free, shape: _triangular(free, shape) @ _triangular(free, shape).mT,
)
AGAINST_FIRST = Kind(*[lambda rows: rows[1:].ravel(), _below_zeros] * 2)


class Coordinates:
    def __init__(self, kinds, example, unconstrained=False):
        self.maps = {name: kind[2:] if unconstrained else kind[:2] for name, kind in kinds.items()}
        self.shapes = {name: np.shape(example[name]) for name in kinds}
        self.ends = np.cumsum([len(part) for part in self._parts(example)])

    def _parts(self, params):
        return [to(np.asarray(params[name], float)) for name, (to, _) in self.maps.items()]

    def flat(self, params):
        return np.concatenate(self._parts(params))

    def named(self, vector):
        pairs = zip(self.maps.items(), np.split(vector, self.ends[:-1]), strict=True)
        return {name: back(part, self.shapes[name])[()] for (name, (_, back)), part in pairs}


def differences(function, at, step=1e-4):
    """The derivative along the last axis, by central differences of fourth order."""
    columns = []
    for move in np.eye(len(at)) * step:
        near, far = (function(at + k * move) - function(at - k * move) for k in (1, 2))
        columns.append((8 * near - far) / (12 * step))
    return np.stack(columns, axis=-1)
