"""Puts heads on the device, and runs those of one form together, whatever problems they belong to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike

from gatcore.arrays import Floats, Integers
from gatcore.graphs import CsrGraph
from gatcore.kernels.cuda.attention import UNLABELLED, HeadTask, attend_blocks
from gatcore.kernels.cuda.jit import launch, upload
from gatcore.kernels.cuda.neighbours import ROWS, DeviceGraph
from gatcore.kernels.interface import AttentionInput, require_finite
from gatcore.kernels.scores import AdditiveScore, Head
from gatcore.kernels.totals import TOTALS, histogram_sample
from gatcore.runtime import Progress, ignore_progress, part_of

BLOCKS_PER_LAUNCH = 8192
"""Enough to fill a large card many times over. Progress is reported between launches."""


class KernelForm(NamedTuple):
    """What the kernel is compiled for."""

    stored: bool
    additive: bool
    width: int
    softmax: bool


class Sums(NamedTuple):
    output: Floats
    totals: Floats
    """Empty without summaries."""


class HeadQueue:
    """Heads that wait to run. A block's numbers do not depend on the blocks that share its launch."""

    def __init__(self, device: str, summarise: bool) -> None:
        self._device = device
        self._summarise = summarise
        self._tasks: list[HeadTask] = []
        self._by_form: dict[KernelForm, list[int]] = defaultdict(list)
        # Tasks hold bare addresses, which do not keep their tensors alive.
        self._uploads: list[object] = []

    def add(self, problem: AttentionInput, graph: DeviceGraph, targets: Integers) -> None:
        """Takes the problem's heads, of which none may have a `PairScore`."""
        self._uploads.append(graph)
        labels = np.where(problem.labels < 0, UNLABELLED.value, problem.labels)[graph.order]
        sample = histogram_sample(problem.graph)
        sampled = np.zeros(problem.graph.nodes, bool)
        sampled[slice(None) if sample is None else sample] = True
        shared = (
            len(targets),
            self._upload(graph.places[targets], np.int32),
            self._upload(sampled[targets], np.int8),
            self._upload(labels, np.int32),
            int(labels.max()) + 1,
            self._upload(problem.values[graph.order], np.float32),
        )
        stored = isinstance(problem.graph, CsrGraph)
        for head in problem.heads:
            form = KernelForm(
                stored, isinstance(head.score, AdditiveScore), head.score.u.shape[1], head.softmax
            )
            self._by_form[form].append(len(self._tasks))
            self._tasks.append(
                HeadTask(*shared, *self._upload_score(head, graph), head.edge_sign, *graph.record)
            )

    def run(self, progress: Progress = ignore_progress) -> list[Sums]:
        """The heads' results, in the order that they were added."""
        results: dict[int, Sums] = {}
        for form, indices in self._by_form.items():
            tasks = [self._tasks[index] for index in indices]
            part = part_of(progress, len(results), len(tasks), len(self._tasks))
            results.update(zip(indices, self._run_form(form, tasks, part), strict=True))
        for sums in results.values():
            require_finite(sums.output)
        return [results[index] for index in range(len(results))]

    def _run_form(self, form: KernelForm, tasks: Sequence[HeadTask], progress: Progress) -> list[Sums]:
        sizes = [math.ceil(task.target_count / ROWS.value) for task in tasks]
        bounds = np.cumsum([0, *sizes])
        owners = np.repeat(np.arange(len(tasks)), sizes)
        blocks = np.column_stack([owners, (np.arange(len(owners)) - bounds[owners]) * ROWS.value])
        outputs = np.empty((len(blocks), ROWS.value))
        totals = np.empty((len(blocks), TOTALS if self._summarise else 0))

        table = upload(tasks, np.int64, self._device)
        for start in range(0, len(blocks), BLOCKS_PER_LAUNCH):
            span = slice(start, min(start + BLOCKS_PER_LAUNCH, len(blocks)))
            launched = upload(blocks[span], np.int64, self._device)
            found = [table.new_zeros(array[span].shape, dtype=torch.float64) for array in (outputs, totals)]
            launch(attend_blocks, len(launched), table, launched, int(self._summarise), *found, *form)
            outputs[span], totals[span] = (tensor.cpu().numpy() for tensor in found)
            progress(span.stop / len(blocks))
        return [
            Sums(outputs[first:last].ravel()[: task.target_count], totals[first:last].sum(0))
            for task, (first, last) in zip(tasks, pairwise(bounds), strict=True)
        ]

    def _upload_score(self, head: Head, graph: DeviceGraph) -> tuple[int, int, int]:
        """The addresses of u, v and r. They travel as one array, since a small copy costs mostly its call."""
        u, v = head.score.u[graph.order], head.score.v[graph.order]
        scale = math.log2(math.e) if head.softmax else 1.0
        parts = (u, v, scale * head.score.r) if isinstance(head.score, AdditiveScore) else (scale * u, v)
        address = self._upload(np.concatenate(parts, axis=None, dtype=np.float32), np.float32)
        step = u.size * np.dtype(np.float32).itemsize
        return address, address + step, address + 2 * step

    def _upload(self, array: ArrayLike, dtype: DTypeLike) -> int:
        tensor = upload(array, dtype, self._device)
        self._uploads.append(tensor)
        return tensor.data_ptr()
