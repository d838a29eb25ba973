"""Saves a training run between two epochs, and resumes it to the very same numbers.

A checkpoint is an `.npz` archive without a pickle, followed by a seal: the digest of the archive and of
what the run is. So one comparison tells damage, and another run's bytes, before anything is read.
"""

import hashlib
import io
import json
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gatcore.model import Model, Trial
from gatcore.nn import Network
from gatcore.training.adam import Adam
from gatcore.training.hidden_state import hidden_state
from gatcore.training.history import EpochScore, History
from gatcore.training.torch_state import random_state, set_random_state

log = logging.getLogger(__name__)

_FORMAT = 1
_SEAL_BYTES = hashlib.sha256().digest_size
_NUMPY_TYPES = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.float32, torch.float64, torch.complex64, torch.complex128),
}


@dataclass
class TrainingState:
    network: Network
    optimiser: Adam
    best_weights: dict[str, Any]
    history: History

    def tensors(self) -> list[Tensor]:
        """Not the state dict, which lacks the buffers that are not persistent."""
        live = *self.network.parameters(), *self.network.buffers()
        return [*live, *self.optimiser.tensors(), *self.best_weights.values()]


class Checkpointer:
    """Of one model's training in one trial."""

    def __init__(self, model: Model, trial: Trial) -> None:
        point, runtime = trial.point, trial.runtime
        self._checkpoints, self._device = runtime.checkpoints, runtime.device
        self._run = f"{point.index}/{trial.index}/{trial.candidate}"
        sections = [section.model_dump() for section in (point.data, model, point.settings) if section]
        self._identity = [_FORMAT, self._run, point.seed, sections, runtime.backend_name, runtime.threads]
        self._usage = runtime.usage
        self._unsaved: object = None

    def begin(self, state: TrainingState) -> None:
        """Takes the state of epoch 0, and moves it on to the checkpoint, if one fits."""
        data, self._unsaved = self._checkpoints.load(self._run), _unsaved(state)
        if data is None or self._unsaved is None:
            return
        if data[-_SEAL_BYTES:] != self._seal(state, memoryview(data)[:-_SEAL_BYTES]):
            log.warning("run %s starts again: its checkpoint is damaged, or is not its own", self._run)
            return
        with np.load(io.BytesIO(data), allow_pickle=False) as archive, torch.no_grad():
            for index, tensor in enumerate(state.tensors()):
                tensor.copy_(torch.from_numpy(archive[f"arr_{index}"]))
            for epoch, values in enumerate(archive["scores"], start=1):
                state.history.add(EpochScore(epoch, *values.tolist()))
            set_random_state(json.loads(archive["random"].tobytes()), self._device)

    def save_if_due(self, state: TrainingState) -> None:
        if not self._checkpoints.due() or self._unsaved is None or state.history.diverged:
            return
        if _unsaved(state) != self._unsaved:
            log.warning("run %s has no checkpoints: its layer changes more than its tensors", self._run)
            self._unsaved = None
            return
        buffer = io.BytesIO()
        np.savez(
            buffer,
            *(tensor.numpy(force=True) for tensor in state.tensors()),
            scores=np.array(
                [[it for it in score[1:] if it is not None] for score in state.history.scores[1:]]
            ),
            random=np.frombuffer(json.dumps(random_state(self._device)).encode(), np.uint8),
        )
        buffer.write(self._seal(state, buffer.getbuffer()))
        self._checkpoints.save(self._run, buffer.getvalue())

    def _seal(self, state: TrainingState, archive: memoryview) -> bytes:
        # The untrained network's losses stand for what a spec does not spell out: the data and the layer.
        # A warning means that other kernels stand in for those that were asked for.
        facts = self._identity, state.history.scores[0], sorted(self._usage.warnings), _layout(state)
        digest = hashlib.sha256(repr(facts).encode())
        digest.update(archive)
        return digest.digest()


def _layout(state: TrainingState) -> list[object]:
    return [(tensor.dtype, tensor.shape, tensor.stride()) for tensor in state.tensors()]


def _unsaved(state: TrainingState) -> object:
    """What a checkpoint leaves out, and so must stay as it was at epoch 0. None if that cannot be told."""
    if not all(map(_can_be_restored, state.tensors())) or (hidden := hidden_state(state.network)) is None:
        return None
    return _layout(state), hidden


def _can_be_restored(tensor: object) -> bool:
    """An expanded tensor, whose elements share memory, cannot be written to."""
    return (
        isinstance(tensor, Tensor)
        and type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.dtype in _NUMPY_TYPES
        and tensor.layout == torch.strided
        and 0 not in tensor.stride()
    )
