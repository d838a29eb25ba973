"""The passes of a residual network over one whole graph on the processor, written out by hand.

They give what `AutogradPasses` gives, up to rounding. Autograd would keep five arrays for each block, add up
gradients in passes of their own, and spend most of a small network's epoch on its own records.

Each block has one *room*: a row for each node, which holds the results of all the block's linear maps, from
one matrix product. Its first columns hold the skip connection, to which attention adds its output. A spare
room holds the input of the next product. The backward pass writes a block's gradients into the room that
the block above has finished with, so the rooms are all the large arrays that there are.
"""

import math
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor

from gatcore.activation import LEAKY_SLOPE
from gatcore.arrays import Floats, empty_floats
from gatcore.kernels.operands import NO_DROPOUT, Dropout
from gatcore.kernels.operator import BLOCK_END, FUSED
from gatcore.nn import GraphLayer, Network, SparseFeatures
from gatcore.nn.block_end import describe_norm, track_moments
from gatcore.nn.blocks import Linear, ResidualBlock
from gatcore.nn.features import Features, draw_dropout
from gatcore.nn.layers.mlp import GraphFree
from gatcore.nn.linear_form import LinearForm
from gatcore.selfcheck import current_usage, load_checked
from gatcore.training.batches import Batch, WholeGraph
from gatcore.training.joined_maps import JoinedMaps, distinct_maps, join_block, pass_on
from gatcore.training.passes import set_mode

_FLOATS_PER_CACHE_LINE = 16


def suits(network: Network) -> bool:
    """Whether these passes can train the network, on a sample that is the same in every step."""
    layer, block = network.layers[0], network.blocks[0]
    if not isinstance(block, ResidualBlock) or block.backend != "cpu" or network.embedding is not None:
        return False
    if isinstance(layer, GraphLayer):
        has_form = layer.imposed is None and network.edge_dim is None and layer.linear_form() is not None
        return bool(has_form and load_checked(FUSED["cpu"], "cpu") and load_checked(BLOCK_END, "cpu"))
    return isinstance(layer, GraphFree) and bool(load_checked(BLOCK_END, "cpu"))


class _Room:
    def __init__(self, nodes: int, width: int, weights: JoinedMaps, heads: int, operator: Any) -> None:
        columns = weights.matrix.shape[0]
        lines = math.ceil(max(columns, width + 1) / _FLOATS_PER_CACHE_LINE)
        memory = empty_floats(nodes, lines * _FLOATS_PER_CACHE_LINE)
        self.own, self.ones = memory[:, :width], memory[:, width]
        self.all_tensor, self.own_tensor, self.input_tensor = (
            torch.from_numpy(memory[:, :stop]) for stop in (columns, width, width + 1)
        )
        if weights.form:
            self.by_head, *parts = (memory[:, rows].reshape(nodes, heads, -1) for rows in weights.rows)
            by_map = dict(zip(distinct_maps(weights.form), parts, strict=True))
            self.vectors = operator.Vectors(*(by_map[id(it)] for it in weights.form[:3]))


class _Attended(NamedTuple):
    scoring: Any
    dropout: Dropout
    softmax: Floats


class ResidualPasses:
    def __init__(self, network: Network, whole: WholeGraph, class_weights: Tensor | None) -> None:
        self._network, self._x, self._graph = network, cast(Features, whole.features), whole.graph
        self._layers: list[Any] = list(network.layers)
        self._blocks = cast(list[ResidualBlock], list(network.blocks))
        self._parameters, self._weights = list(network.parameters()), self._join_weights()
        self._versions: list[int] = []
        self._attended: dict[int, _Attended] = {}

        layer, nodes, width = self._layers[0], self._graph.nodes, network.heads * network.width
        self._operator: Any = None
        self._balance: Tensor | None = None
        if isinstance(layer, GraphLayer):
            self._operator = load_checked(FUSED["cpu"], "cpu")
            self._balance = layer.degree_balance(self._graph)
            current_usage().backends.add("cpu")
        shape = nodes, width, self._weights[0], network.heads, self._operator
        self._rooms = [_Room(*shape) for _ in range(network.depth + 1)]
        self._ends = [cast(Any, load_checked(BLOCK_END, "cpu"))(nodes, width) for _ in self._blocks]

        trained, labels = whole.training
        shares = torch.ones(len(labels)) if class_weights is None else class_weights[labels]
        self._shares = torch.zeros(nodes, 1).index_copy_(0, trained, shares[:, None] / shares.sum())
        self._wanted = torch.zeros(nodes, network.arguments["classes"])
        self._wanted[trained, labels] = self._shares[trained, 0]

    def logits(self) -> Tensor:
        set_mode(self._network, training=False)
        self._weights = self._join_weights()
        logits = self._forward(training=False, resumes=False)
        self._versions = [it._version for it in self._parameters]
        return logits

    def differentiate(self, batch: Batch) -> None:
        set_mode(self._network, training=True)
        is_current = self._versions == [it._version for it in self._parameters]
        self._weights, self._versions = self._weights if is_current else self._join_weights(), []
        # Up to its norm, the first block has just been computed for the evaluation.
        resumes = is_current and not getattr(self._layers[0], "attention_dropout", 0)
        probabilities = self._forward(training=True, resumes=resumes).softmax(1)
        pass_on(self._backward(probabilities.mul_(self._shares).sub_(self._wanted)))

    @torch.enable_grad()
    def _join_weights(self) -> list[JoinedMaps]:
        """Each block's, and then the head's."""
        head = cast(Linear, self._network.readout)
        return [*map(join_block, self._layers, self._blocks), JoinedMaps([head.as_map()])]

    def _forward(self, training: bool, resumes: bool) -> Tensor:
        spare = self._rooms[-1]
        spare.ones[:] = 1
        for index, (block, end) in enumerate(zip(self._blocks, self._ends, strict=True)):
            # An evaluation keeps only the first block, so the others share a room, which stays in the cache.
            room, matrix = self._rooms[index if training else min(index, 1)], self._weights[index].matrix
            if index:
                torch.mm(spare.input_tensor, matrix.T, out=room.all_tensor)
            elif not resumes:
                self._map_features(matrix, room)
            if self._operator and (index or not resumes):
                self._attend(index, room, training)
            norm = describe_norm(block.norm)
            assert norm is not None
            end.forward(room.own, norm, draw_dropout(block.dropout * training), spare.own)
            track_moments(block.norm, norm, end, len(room.own))
        return spare.input_tensor @ self._weights[-1].matrix.T

    def _map_features(self, matrix: Tensor, room: _Room) -> None:
        weight, bias = matrix[:, :-1].T, matrix[:, -1]
        if isinstance(self._x, SparseFeatures):
            torch.add(self._x.times(weight), bias, out=room.all_tensor)
        else:
            torch.addmm(bias, self._x, weight, out=room.all_tensor)

    def _attend(self, index: int, room: _Room, training: bool) -> None:
        operator, r = self._operator, cast(LinearForm, self._weights[index].form).r
        scoring = operator.Scoring(
            operator.ABSENT if r is None else r.numpy(force=True), operator.ABSENT, LEAKY_SLOPE
        )
        dropout = draw_dropout(self._layers[index].attention_dropout) if training else NO_DROPOUT
        if self._balance is not None:
            room.all_tensor.div_(self._balance)
        softmax = operator.attend_into(self._graph, room.vectors, scoring, dropout, room.by_head, adds=True)
        if self._balance is not None:
            room.own_tensor.mul_(self._balance)
        self._attended[index] = _Attended(scoring, dropout, softmax)

    def _backward(self, of_product: Tensor) -> list[tuple[Tensor, Tensor]]:
        """From the logits' gradient, the pairs of a term and its gradient."""
        found = []
        for index in reversed(range(len(self._blocks))):
            room, free, end = self._rooms[index], self._rooms[index + 1], self._ends[index]
            if free is not self._rooms[-1]:
                free.ones[:] = 1
                end.repeat(room.own, free.own)
            above = self._weights[index + 1]
            found += above.split_gradient(of_product.T @ free.input_tensor)
            torch.mm(of_product, above.matrix[:, :-1], out=free.own_tensor)
            of_norm = map(torch.from_numpy, end.backward(room.own, free.own, free.own))
            found += zip(self._blocks[index].norm.parameters(), of_norm, strict=False)
            if self._operator:
                found += self._attend_backward(index, room, free)
            of_product = free.all_tensor
        x = self._x
        of_weight = x.transposed_times(of_product).T if isinstance(x, SparseFeatures) else of_product.T @ x
        return found + self._weights[0].split_gradient(torch.column_stack([of_weight, of_product.sum(0)]))

    def _attend_backward(self, index: int, room: _Room, free: _Room) -> list[tuple[Tensor, Tensor]]:
        if self._balance is not None:
            free.own_tensor.mul_(self._balance)
        attended, r = self._attended[index], cast(LinearForm, self._weights[index].form).r
        of_r, _ = self._operator.differentiate_into(
            self._graph, room.vectors, *attended, free.by_head, free.vectors
        )
        if self._balance is not None:
            free.all_tensor.div_(self._balance)
        return [] if r is None else [(r, torch.from_numpy(of_r))]
