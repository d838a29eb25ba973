"""Puts heads on the device, and runs those of one form together, whatever problems they belong to."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike

from gatcore.arrays import Floats, Integers
from gatcore.kernels.cuda.attention import NOTES, HeadTask, attend_blocks
from gatcore.kernels.cuda.jit import launch, upload
from gatcore.kernels.cuda.neighbours import ROWS, STORED, DeviceGraph
from gatcore.kernels.cuda.strips import StripLayout
from gatcore.kernels.cuda.tile_scores import pack_score
from gatcore.kernels.interface import AttentionInput, require_finite
from gatcore.kernels.totals import histogram_sample
from gatcore.runtime import Progress, ignore_progress

PROGRAMS_PER_LAUNCH = 8192
"""Enough to fill a large card many times over. Progress is reported between launches."""
CHANNELS = 16
"""How many columns of the values one program sends, if there are several."""


class KernelForm(NamedTuple):
    """What the kernel is compiled for."""

    graph: int
    score: int
    width: int
    softmax: bool
    channels: int


class Sums(NamedTuple):
    output: Floats
    """In the order of the targets."""
    strips: Floats
    """Empty without a summary."""


class HeadQueue:
    """Heads that wait to run. A block's numbers do not depend on the blocks that share its launch."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._tasks: list[HeadTask] = []
        self._programs: dict[KernelForm, list[Integers]] = defaultdict(list)
        self._output_shapes: list[tuple[int, ...]] = []
        self._result_size = 0
        # Tasks hold bare addresses, which do not keep their tensors alive.
        self._uploads: list[object] = []

    def add(self, problem: AttentionInput, graph: DeviceGraph, wanted: Integers | StripLayout) -> None:
        """Asks for the outputs of some targets or, given a layout, for those of its targets and a summary.

        None of the problem's heads may have a `PairScore`.
        """
        self._uploads.append(graph)
        if isinstance(wanted, StripLayout):
            targets, summary, strips = wanted.targets, self._upload_summary(problem, wanted), wanted.shape
        else:
            targets, summary, strips = wanted, (0, 0, 0), (0, 0)
        columns = math.prod(problem.values.shape[1:])
        shared = (
            len(targets),
            self._upload(graph.places[targets], np.int32),
            self._upload(problem.labels[graph.order], np.int32),
            columns,
            self._upload(problem.values[graph.order], np.float32),
            *summary,
        )
        has_notes = isinstance(wanted, StripLayout) and graph.kind != STORED.value
        channels = 1 if columns == 1 else CHANNELS
        for head in problem.heads:
            score = pack_score(head, graph)
            form = KernelForm(graph.kind, score.kind, score.compiled_width, head.softmax, channels)
            programs = np.indices((1, math.ceil(len(targets) / ROWS.value), math.ceil(columns / channels)))
            # Neighbouring programs share their channels, and so read the same values from the cache.
            listed = programs.T.reshape(-1, 3) * np.array([1, 1, channels], np.int64)
            self._programs[form].append(listed + np.array([len(self._tasks), 0, 0], np.int64))
            offsets = self._reserve(len(targets) * columns), self._reserve(math.prod(strips))
            record = score.record(self._upload(score.numbers, np.float32))
            notes = self._allocate(has_notes * len(targets) * graph.sweeps * NOTES.value)
            self._tasks.append(
                HeadTask(*offsets, *shared, notes, head.edge_sign, head.self_loops, *record, *graph.record)
            )
            self._output_shapes.append((len(targets), *problem.values.shape[1:]))

    def run(self, progress: Progress = ignore_progress) -> list[Sums]:
        """The heads' results, in the order that they were added."""
        tasks = upload(self._tasks, np.int64, self._device)
        results = tasks.new_zeros(self._result_size, dtype=torch.float64)
        by_form = {form: np.concatenate(parts) for form, parts in self._programs.items()}
        done, count = 0, sum(map(len, by_form.values()))
        for form, programs in by_form.items():
            for start in range(0, len(programs), PROGRAMS_PER_LAUNCH):
                launched = upload(programs[start : start + PROGRAMS_PER_LAUNCH], np.int64, self._device)
                launch(attend_blocks, len(launched), tasks, launched, results, *form)
                torch.get_device_module(tasks.device).synchronize(tasks.device)
                done += len(launched)
                progress(done / count)

        offsets = [offset for task in self._tasks for offset in (task.outputs, task.strips)]
        parts = np.split(results.cpu().numpy(), offsets)[1:]
        for output in parts[::2]:
            require_finite(output)
        by_head = zip(parts[::2], self._output_shapes, parts[1::2], strict=True)
        return [Sums(output.reshape(shape), strips) for output, shape, strips in by_head]

    def _upload_summary(self, problem: AttentionInput, layout: StripLayout) -> tuple[int, int, int]:
        sample = histogram_sample(problem.graph)
        sampled = np.zeros(problem.graph.nodes, bool)
        sampled[slice(None) if sample is None else sample] = True
        slots = self._upload(layout.slots, np.int32)
        return len(layout.table.listed), slots, self._upload(sampled[layout.targets], np.int8)

    def _reserve(self, size: int) -> int:
        self._result_size += size
        return self._result_size - size

    def _upload(self, array: ArrayLike, dtype: DTypeLike) -> int:
        return self._keep(upload(array, dtype, self._device))

    def _allocate(self, size: int) -> int:
        return self._keep(torch.empty(size, dtype=torch.float64, device=self._device))

    def _keep(self, tensor: torch.Tensor) -> int:
        self._uploads.append(tensor)
        return tensor.data_ptr()
