"""The format of kept weights: an `.npz` of the state dict, with the network's arguments as JSON."""

import io
import json
from os import PathLike
from typing import Any

import numpy as np
import torch

from gatcore.nn.network import Network
from gatcore.nn.own import LayerClass, OwnLayer

_HEADER = "network.json"
_FORMAT = 1


def pack_network(network: Network) -> bytes:
    """The network as the bytes of an `.npz` archive, which `load_network` reads."""
    arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    header = {"format": _FORMAT, "arguments": network.arguments}
    if isinstance(network.layers[0], OwnLayer):
        header["own_layer"] = True
    arrays[_HEADER] = np.array(json.dumps(header))
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def load_network(file: bytes | str | PathLike[str], layer_class: LayerClass | None = None) -> Network:
    """The network in a weights file, or in its bytes, in evaluation mode. Nothing is unpickled.

    The file holds no code, so a network of your own layer also needs that layer's class.
    """
    with np.load(io.BytesIO(file) if isinstance(file, bytes) else file, allow_pickle=False) as archive:
        arrays = dict(archive)
    if _HEADER not in arrays:
        raise ValueError(f"this archive holds no trained network: it has no {_HEADER}")
    header = json.loads(arrays.pop(_HEADER).item())
    if header["format"] != _FORMAT:
        raise ValueError(f"these weights have format {header['format']}; upgrade gatlab to read them")
    name, is_own = header["arguments"]["layer"], "own_layer" in header
    if is_own and layer_class is None:
        raise ValueError(f"these weights belong to the layer {name!r}: give its class as `layer_class`")
    network = Network(**header["arguments"], layer_class=layer_class if is_own else None)
    network.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})
    return network.eval()
