"""How well a class-weighted linear classifier does on nodes that it has not seen. It needs no torch."""

from typing import Any

import numpy as np
import scipy

from gatcore.arrays import Floats, Integers, Mask

_FOLDS = 10
_FEWEST_FOLDS = 2
_STEPS = 30
_MOST_PRODUCTS = 1e8
"""In one step of all the folds together. A large table tests on fewer of them."""


def held_out_accuracy(x: Any, labels: Integers, generator: np.random.Generator) -> float:
    """Balanced accuracy. Each fold is tested once, and the next one says when to stop training."""
    shuffled = generator.permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % _FOLDS
    tested = int(np.clip(_MOST_PRODUCTS / (x.size * (labels.max() + 1) + 1), _FEWEST_FOLDS, _FOLDS))
    guesses = np.zeros_like(labels)
    for fold in range(tested):
        guesses[folds == fold] = _guess(x, labels, folds == (fold + 1) % _FOLDS, folds == fold)
    return _balanced_accuracy(labels[folds < tested], guesses[folds < tested])


def _guess(x: Any, labels: Integers, val: Mask, test: Mask) -> Integers:
    """Logistic regression, regularised by stopping early."""
    train, classes = ~(val | test), labels.max() + 1
    weights = train / np.bincount(labels[train], minlength=classes).clip(1)[labels] / classes
    wanted = (labels[:, None] == np.arange(classes)) * weights[:, None]
    best, guesses = -1.0, np.zeros_like(labels)

    def loss(flat: Floats) -> tuple[float, Floats]:
        nonlocal best, guesses
        matrix = flat.reshape(-1, classes).astype(np.float32)
        logs = scipy.special.log_softmax(x @ matrix[1:] + matrix[0], axis=1)
        if (accuracy := _balanced_accuracy(labels[val], logs[val].argmax(axis=1))) >= best:
            best, guesses = accuracy, logs.argmax(axis=1)
        slopes = (np.exp(logs) * weights[:, None] - wanted).astype(np.float32)
        return -float(np.sum(wanted * logs)), np.vstack(
            [slopes.sum(axis=0), x.T @ slopes], dtype=float
        ).ravel()

    start = np.zeros((x.shape[1] + 1) * classes)
    scipy.optimize.minimize(
        loss, start, jac=True, method="L-BFGS-B", options={"maxfun": _STEPS, "ftol": 1e-6}
    )
    return guesses[test]


def _balanced_accuracy(labels: Integers, guesses: Integers) -> float:
    sizes, hits = np.bincount(labels), np.bincount(labels, guesses == labels)
    return float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))
