"""A fixed-weight model that says the opposite of `linear`."""

from gatcore.ansatz.model import FixedModel, Rule


class Contrary(FixedModel):
    boldness: float = 1.0

    def prepare(self, draw):
        return Rule(output=-self.boldness * draw.z)
