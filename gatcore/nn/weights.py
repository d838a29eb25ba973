"""The format of kept weights: an `.npz` of the state dict, with the network's arguments as JSON."""

import io
import json
from os import PathLike
from typing import Any

import numpy as np
import torch

from gatcore.nn.network import Network

_HEADER = "network.json"
_FORMAT = 1


def pack_network(network: Network) -> bytes:
    arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    arrays[_HEADER] = np.array(json.dumps({"format": _FORMAT, "arguments": network.arguments}))
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def load_network(file: bytes | str | PathLike[str]) -> Network:
    """The network in a weights file, or in its bytes, in evaluation mode. Nothing is unpickled."""
    with np.load(io.BytesIO(file) if isinstance(file, bytes) else file, allow_pickle=False) as archive:
        arrays = dict(archive)
    if _HEADER not in arrays:
        raise ValueError(f"this archive holds no trained network: it has no {_HEADER}")
    header = json.loads(arrays.pop(_HEADER).item())
    if header["format"] != _FORMAT:
        raise ValueError(f"these weights have format {header['format']}; upgrade gatlab to read them")
    network = Network(**header["arguments"])
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()
