"""A network's exact output on a graph that is too large for its ordinary forward pass.

It goes layer by layer, and through a layer's targets in parts. A layer with a `linear_form` then needs two
arrays with a row for each node: the sources' messages, and its input, which its output overwrites. Any
other layer is called once, on the whole graph.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from gatcore.arrays import Integers, empty_floats
from gatcore.kernels.neighbourhoods import Neighbourhoods, Rows
from gatcore.kernels.operands import Scores
from gatcore.kernels.operator import attend
from gatcore.nn.blocks import Block
from gatcore.nn.features import Features, apply_map
from gatcore.nn.layer import GraphLayer, divisor
from gatcore.nn.linear_form import LinearForm
from gatcore.nn.network import Network
from gatcore.nn.own import OwnLayer

FeatureRows = Callable[[slice | Integers], Features]
"""Gives some nodes' features."""

PART_VALUES = 1 << 22
"""About how many hidden values a part has."""


@torch.no_grad()
def logits_in_parts(network: Network, features: FeatureRows, graph: Neighbourhoods) -> Tensor:
    """The network must be in evaluation mode."""
    *_, last = _block_inputs(network, features, graph)
    return _by_parts(_parts(network, graph), lambda part: network.readout(last(part)))


@torch.no_grad()
def layer_inputs_in_parts(
    network: Network, features: FeatureRows, graph: Neighbourhoods, nodes: Integers
) -> Iterator[Features]:
    """These nodes' rows of `Network.layer_inputs`."""
    for (_, block), x in zip(
        network.layers_and_blocks(), _block_inputs(network, features, graph), strict=False
    ):
        yield block.before(x(nodes))


def _block_inputs(network: Network, features: FeatureRows, graph: Neighbourhoods) -> Iterator[FeatureRows]:
    """Each block's, and then the head's. One holds only until the next is asked for."""
    parts, hidden = _parts(network, graph), None

    def x(rows: slice | Integers) -> Features:
        return network.encode_features(features(rows)) if hidden is None else hidden[rows]

    for layer, block in network.layers_and_blocks():
        yield x
        hidden = _through_block(layer, block, x, graph, parts, hidden)
    yield x


def _through_block(
    layer: nn.Module,
    block: Block,
    x: FeatureRows,
    graph: Neighbourhoods,
    parts: list[slice],
    room: Tensor | None,
) -> Tensor:
    def given(rows: slice | Integers) -> Features:
        found: Features = block.before(x(rows))
        return found

    if isinstance(layer, GraphLayer) and (form := layer.linear_form()):
        update = _attending(layer, form, given, graph, parts)
    elif isinstance(layer, GraphLayer | OwnLayer):
        update = layer(given(slice(None)), graph).__getitem__
    else:
        return _by_parts(parts, lambda part: block(x(part), layer(given(part), graph)), room)
    return _by_parts(parts, lambda part: block(x(part), update(part)), room)


def _attending(
    layer: GraphLayer, form: LinearForm, given: FeatureRows, graph: Neighbourhoods, parts: list[slice]
) -> Callable[[slice], Tensor]:
    """Maps all the sources, and returns what gives the layer's output for a part of the targets."""

    def mapped(linear: Any, part: slice) -> Tensor:
        return apply_map(given(part), *linear)

    values, balance = _by_parts(parts, partial(mapped, form.values)), layer.degree_balance(graph)
    v = values if form.v is form.values else _by_parts(parts, partial(mapped, form.v))
    if balance is not None:
        values.div_(divisor(balance))

    def update(part: slice) -> Tensor:
        own, (indptr, indices) = given(part), graph.by_target
        ends = indptr[part.start : part.stop + 1]
        edges = slice(int(ends[0]), int(ends[-1]))
        features = None if graph.features is None else graph.features[edges]
        by_target = Rows(ends - ends[0], indices[edges])
        rows = Neighbourhoods(by_target, graph.by_source, graph.self_loops, features=features)
        scores = Scores(layer.by_head(apply_map(own, *form.u)), layer.by_head(v), form.r)
        scored = layer.with_edges(scores, rows)
        total = attend(rows, scored, layer.by_head(values), backend=layer.backend).flatten(1)
        return layer.add_own_terms(total if balance is None else total * balance[part], own)

    return update


def _parts(network: Network, graph: Neighbourhoods) -> list[slice]:
    step = max(PART_VALUES // (network.heads * network.width), 1)
    return [slice(start, min(start + step, graph.nodes)) for start in range(0, graph.nodes, step)]


def _by_parts(parts: list[slice], compute: Callable[[slice], Tensor], room: Tensor | None = None) -> Tensor:
    """Writes over `room`, if that has the right shape."""
    for part in parts:
        found = compute(part)
        shape = parts[-1].stop, found.shape[1]
        if room is None or room.shape != shape:
            room = torch.from_numpy(empty_floats(*shape)) if found.is_cpu else found.new_empty(shape)
        room[part] = found
    assert room is not None
    return room
