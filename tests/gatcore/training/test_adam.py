import copy
import subprocess
import sys

import torch

from gatcore import nn
from gatcore.training.adam import Adam


def test_the_steps_are_those_of_torchs_class_with_no_decay_on_lambda():
    torch.manual_seed(0)
    x, edges = torch.randn(20, 5), torch.randint(20, (2, 60))
    ours = nn.Network("lcat", 5, 3, heads=2)
    ours.unused = torch.nn.Parameter(torch.ones(2))
    theirs = copy.deepcopy(ours)
    lambdas = [weights for name, weights in theirs.named_parameters() if "lambda" in name]
    others = [weights for name, weights in theirs.named_parameters() if "lambda" not in name]
    assert lambdas
    expected = torch.optim.Adam(
        [{"params": lambdas}, {"params": others, "weight_decay": 0.1}], 0.01, fused=True
    )
    adam = Adam(ours, lr=0.01, weight_decay=0.1)
    for _ in range(5):
        for network in (ours, theirs):
            network.eval()(x, edges).square().mean().backward()
        adam.step()
        expected.step()
        expected.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def test_training_does_not_load_torchs_compiler():
    program = """
import sys, gatcore
data = {"n": 50, "p": 0.5, "q": 0.3, "kappa": 1}
gatcore.run({"kind": "train", "data": data, "models": ["gat"], "trials": 1, "training": {"epochs": 2}})
print("torch" in sys.modules, "torch._dynamo" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]
