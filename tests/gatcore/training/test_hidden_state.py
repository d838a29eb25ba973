import functools
import itertools
import random

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import MessagePassing

from gatcore.nn import GAT
from gatcore.training.pyg import PYG_LAYERS, pyg_layer
from tests.gatcore.training.resuming import (
    DROPPING,
    Shelf,
    assert_resumes,
    job,
    run,
)


def own_job(**options):
    return job({"type": "layer", "layer": "mine", **DROPPING, **options})


class Plain(nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.linear = nn.Linear(in_features, out_features)
        self.prepare()

    def prepare(self):
        pass

    def factor(self):
        return 1

    def forward(self, x, edge_index):
        h = self.linear(x) * self.factor()
        return h.index_add(0, edge_index[1], h[edge_index[0]] / 10)


class Lazy(Plain):
    def prepare(self):
        self.linear = nn.LazyLinear(self.linear.out_features)


class Noisy(Plain):
    def factor(self):
        return 1 + (random.gauss(0, 1) + np.random.normal() + torch.randn(())) / 10


class CountsInABuffer(Plain):
    def prepare(self):
        self.register_buffer("calls", torch.zeros(()), persistent=False)

    def factor(self):
        self.calls = self.calls + 1
        return 1 + self.calls / 10


class Caches(Plain):
    @functools.cached_property
    def scale(self):
        return torch.rand(self.linear.out_features)

    def factor(self):
        return self.scale


class Passes(MessagePassing):
    def __init__(self, in_features, out_features):
        super().__init__("mean")
        self.inner = GAT(in_features, out_features, attention_dropout=0.3)

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=self.inner(x, edge_index))


@pytest.mark.parametrize("layer", [Plain, Lazy, Noisy, CountsInABuffer, Caches, Passes])
def test_a_layer_of_ones_own_resumes(layer):
    assert_resumes(own_job(), layer)


@pytest.mark.parametrize("name", PYG_LAYERS)
def test_each_layer_of_pytorch_geometric_resumes(name):
    arguments = {"dropout": 0.3} if "dropout" in PYG_LAYERS[name].model_fields else {}
    assert_resumes(own_job(layer=name, arguments=arguments), pyg_layer(name), stops=[3])


class CountsInAnAttribute(Plain):
    calls = 0

    def factor(self):
        self.calls += 1
        return 1 if self.calls < 7 else 2


class CountsInItsClass(Plain):
    def prepare(self):
        CountsInItsClass.calls = 0

    def factor(self):
        CountsInItsClass.calls += 1
        return 1 + self.calls / 10


CALLS = []


class CountsInAGlobal(Plain):
    def prepare(self):
        CALLS.clear()

    def factor(self):
        CALLS.append(None)
        return 1 + len(CALLS) / 10


class CountsInAClosure(Plain):
    def prepare(self):
        steps = (1 + step / 10 for step in itertools.count())
        self.factor = lambda: next(steps)


class HasItsOwnGenerator(Plain):
    def prepare(self):
        self.generator = torch.Generator().manual_seed(0)

    def factor(self):
        return 1 + torch.rand((), generator=self.generator)


class GrowsABuffer(Plain):
    def prepare(self):
        self.register_buffer("seen", torch.ones(1), persistent=False)

    def factor(self):
        self.seen = torch.cat([self.seen, self.seen[:1]])
        return self.seen.sum() / 10


class FreezesItsWeights(Plain):
    def factor(self):
        if self.training:
            self.linear.weight.requires_grad_(False)
        return 1


class HasExtraState(CountsInAnAttribute):
    def get_extra_state(self):
        return {"calls": self.calls}

    def set_extra_state(self, state):
        self.calls = state["calls"]


@pytest.mark.parametrize(
    "layer",
    [
        *(CountsInAnAttribute, CountsInItsClass, CountsInAGlobal, CountsInAClosure),
        *(HasItsOwnGenerator, GrowsABuffer, FreezesItsWeights, HasExtraState),
    ],
)
def test_a_layer_that_remembers_anything_else_saves_nothing(layer):
    raw = own_job() | {"keep": []}
    assert run(raw, shelf := Shelf(), layer) == run(raw, None, layer)
    assert shelf.saved == []
