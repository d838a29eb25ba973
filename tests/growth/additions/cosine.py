"""A layer that attends to the neighbours whose messages point the same way."""

from torch.nn.functional import normalize

from gatcore.nn import GraphLayer, Scores
from gatcore.nn.features import Projection


class Cosine(GraphLayer):
    def __init__(self, in_features, width, **options):
        super().__init__(in_features, width, **options)
        self.linear = Projection(in_features, self.heads * width)

    def project(self, x, graph):
        messages = self.by_head(self.linear(x))
        direction = normalize(messages, dim=2)
        return Scores(direction, direction), messages


LAYER = Cosine
