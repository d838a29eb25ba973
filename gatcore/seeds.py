"""Every random number comes from (seed, trial index, purpose), and from nothing else."""

import hashlib

import numpy as np


def key(seed: int, trial: int, purpose: str) -> int:
    """A 64-bit key. The usual purposes are labels, features, edges, split and weights."""
    digest = hashlib.blake2b(f"{seed}/{trial}/{purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def generator(seed: int, trial: int, purpose: str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(key(seed, trial, purpose)))
