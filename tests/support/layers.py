"""Compares gatcore's modules with twins that are built from PyTorch Geometric."""

import torch


def assert_same_layer(ours, theirs, names, x, edges, *edge_attr):
    """`names` maps each of our parameters to theirs. They compute in float64, from the same numbers.

    `x` is one tensor, or a pair of them. The gradient of any `edge_attr` is compared if it has one.
    """
    own, other = dict(ours.named_parameters()), dict(theirs.double().named_parameters())
    assert own.keys() <= names.keys()
    pairs = [(parameter, other[names[name]]) for name, parameter in own.items()]
    assert len(pairs) == len(other)
    for parameter, twin in pairs:
        twin.data = parameter.detach().double().view_as(twin)
    inputs = x if isinstance(x, tuple) else (x,)
    wide = tuple(it.double() for it in inputs) if isinstance(x, tuple) else x.double()
    found, expected = ours(x, edges, *edge_attr), theirs(wide, edges, *(it.double() for it in edge_attr))
    inputs += tuple(it for it in edge_attr if it.requires_grad)
    assert found.shape == expected.shape
    gradient = torch.randn_like(found)
    found = [found, *torch.autograd.grad(found, [*inputs, *(pair[0] for pair in pairs)], gradient)]
    expected = [expected, *torch.autograd.grad(expected, [*inputs, *(pair[1] for pair in pairs)], gradient)]
    for mine, reference in zip(found, expected, strict=True):
        tolerance = 1e-4 * max(reference.abs().max().item(), 1)
        torch.testing.assert_close(mine.double(), reference.double().view_as(mine), rtol=0, atol=tolerance)


_SHARED = {"bias": "bias", "residual.weight": "res.weight", "edge.weight": "lin_edge.weight"}
PYG_NAMES = {
    "gcn": {"linear.weight": "lin.weight", **_SHARED},
    "sage": {"linear.weight": "lin_l.weight", "bias": "lin_l.bias", "own.weight": "lin_r.weight"},
    "gat": {
        "linear.weight": "lin.weight",
        "a_target": "att_dst",
        "a_source": "att_src",
        "a_edge": "att_edge",
        **_SHARED,
    },
    "gatv2": {
        "a": "att",
        **{f"source.{part}": f"lin_l.{part}" for part in ("weight", "bias")},
        **{f"target.{part}": f"lin_r.{part}" for part in ("weight", "bias")},
        **_SHARED,
    },
}
"""For each of our layers, what PyTorch Geometric calls its parameters."""
