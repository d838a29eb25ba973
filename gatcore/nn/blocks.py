"""What a network does around each of its graph layers. Any layer fits any block."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.functional import elu

from gatcore.nn.block_end import end_block
from gatcore.nn.features import Features, Projection, drop_features

NORMS: dict[str, Callable[[int], nn.Module]] = {
    "none": nn.Identity,
    "layer": nn.LayerNorm,
    "batch": nn.BatchNorm1d,
}


class Linear(Projection):
    """A linear map for dense or sparse input, which starts as torch's does in the published networks."""

    def reset_parameters(self) -> None:
        nn.Linear.reset_parameters(self)


class FeatureDropout(nn.Module):
    """Dropout for dense or sparse input."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Features) -> Features:
        return drop_features(x, self.rate) if self.training and self.rate else x

    def extra_repr(self) -> str:
        return str(self.rate)


class Block(nn.Module):
    """Computes `self(x, layer(self.before(x)))`. The network holds the layer, and calls it."""

    before: nn.Module


class PlainBlock(Block):
    """ELU(norm(layer(dropout(x)))), without the ELU if it is the last (Veličković et al. 2018)."""

    def __init__(self, norm: nn.Module, dropout: float, is_last: bool) -> None:
        super().__init__()
        self.before, self.norm, self.is_last = FeatureDropout(dropout), norm, is_last

    def forward(self, x: Features, update: Tensor) -> Tensor:
        output: Tensor = self.norm(update)
        return output if self.is_last else elu(output)


class ResidualBlock(Block):
    """dropout(ReLU(norm(layer(x) + skip(x)))) (Luo, Shi and Wu 2024)."""

    backend: str | None = None
    """`reference` keeps to torch's own modules."""

    def __init__(self, skip: Linear | None, norm: nn.Module, dropout: float) -> None:
        super().__init__()
        self.before, self.skip = nn.Identity(), skip
        self.norm, self.dropout = norm, dropout

    def forward(self, x: Features, update: Tensor) -> Tensor:
        total = update if self.skip is None else update + self.skip(x)
        return end_block(total, self.norm, self.dropout * self.training, may_fuse=self.backend != "reference")


class FeedForwardBlock(Block):
    """x + F(layer(norm(x))), with F = linear, dropout, GELU, linear, dropout (Platonov et al. 2023)."""

    def __init__(self, features: int, norm: nn.Module, dropout: float) -> None:
        super().__init__()
        self.before = norm
        self.feed = nn.Sequential(
            *gelu_stage(features, features, dropout), Linear(features, features), FeatureDropout(dropout)
        )

    def forward(self, x: Tensor, update: Tensor) -> Tensor:
        output: Tensor = x + self.feed(update)
        return output


def gelu_stage(in_features: int, out_features: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(Linear(in_features, out_features), FeatureDropout(dropout), nn.GELU())
