"""The few array habits that ranking shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

TINY = 1e-9


def lengths(vectors: Array) -> Array:
    """Of each vector along the last axis."""
    vectors = np.asarray(vectors, dtype=np.float32)
    found: Array = np.sqrt(np.einsum("...i,...i", vectors, vectors))
    return found


def unit(vectors: Array) -> Array:
    """Each vector along the last axis at length 1, as float32. A zero vector stays zero."""
    vectors = np.asarray(vectors, dtype=np.float32)
    return vectors / np.maximum(lengths(vectors), TINY)[..., None]


def softmax(scores: Array) -> Array:
    """Along the first axis."""
    powers = np.exp(scores - scores.max(axis=0))
    shares: Array = powers / powers.sum(axis=0)
    return shares


def offsets(sizes: Array | list[int]) -> Array:
    """Where each of consecutive runs starts, and last where they end."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def run_sums(values: Array, starts: Array) -> Array:
    """The sum of each run, given its `offsets`. Unlike `reduceat`, it gives 0 for an empty one."""
    sums: Array = np.add.reduceat(np.append(values, np.zeros(1)), starts)[:-1]
    return sums * (np.diff(starts) > 0)


def largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest values, largest first. The earlier one wins a tie."""
    if count >= len(values):
        return np.argsort(-values, kind="stable")
    contenders = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return contenders[np.argsort(-values[contenders], kind="stable")[:count]]
