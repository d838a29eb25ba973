"""Each column's plain sum over every target's neighbours, for the targets in a span."""

import numpy as np

from gatcore.arrays import Floats
from gatcore.kernels.cpu.gather import HashedSources, StoredSources, joined_pairs
from gatcore.kernels.cpu.jit import kernel
from gatcore.kernels.cpu.runs import RUN
from gatcore.simd.lanes import (
    LANES,
    lane_numbers,
    load_padded,
    multiply_add,
    splat,
    splat_word,
    total,
    where,
)


@kernel
def sum_rows(sources: StoredSources, sums: Floats, span: tuple[int, int]) -> None:
    for target in range(*span):
        for column, numbers in enumerate(sources.columns):
            result = 0.0
            for source in sources.indices[sources.indptr[target] : sources.indptr[target + 1]]:
                result += numbers[np.uint32(source)]
            sums[target, column] = result


@kernel
def sum_pairs(sources: HashedSources, sums: Floats, span: tuple[int, int]) -> None:
    """Three columns at a time, which is what the models ask for. The padding after a class holds zeros."""
    words, columns, last = sources.words, sources.columns, len(sources.columns) - 1
    for target in range(*span):
        place, label = sources.places[target], sources.labels[target]
        low, high = splat_word(words[0, place]), splat_word(words[1, place])
        for column in range(0, last + 1, 3):
            chosen = column, min(column + 1, last), min(column + 2, last)
            first = second = third = 0.0
            for group in range(2):
                cutoff, stop = splat_word(sources.cutoffs[int(group != label)]), sources.class_stops[group]
                for run in range(sources.class_starts[group], stop, RUN):
                    a = b = c = splat(0)
                    for at in range(run, min(run + RUN, stop), LANES):
                        others = load_padded(words, (0, at)), load_padded(words, (1, at))
                        one = where(joined_pairs(low, high, *others, cutoff), 1, 0)
                        if np.uint64(place - at) < LANES:
                            one = where(lane_numbers() != place - at, one, 0)
                        a = multiply_add(one, load_padded(columns, (chosen[0], at)), a)
                        b = multiply_add(one, load_padded(columns, (chosen[1], at)), b)
                        c = multiply_add(one, load_padded(columns, (chosen[2], at)), c)
                    first, second, third = first + total(a), second + total(b), third + total(c)
            sums[target, chosen[2]], sums[target, chosen[1]], sums[target, column] = third, second, first
