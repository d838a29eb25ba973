"""`reset_parameters` for any module, from the one place that says how its weights start: its constructor."""

from typing import Any, Self

from torch import nn


class Resettable(nn.Module):
    _built_from: tuple[tuple[Any, ...], dict[str, Any]] | None

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        module = super().__new__(cls)
        module._built_from = arguments, options
        return module

    def reset_parameters(self) -> None:
        """Draws the weights again, in place. After the same seed, they equal those of a new layer."""
        if self._built_from is None:
            return
        arguments, options = self._built_from
        twin = object.__new__(type(self))
        # A subclass may call this method from its constructor, which must not build twins without end.
        twin._built_from = None
        type(self).__init__(twin, *arguments, **options)
        self.load_state_dict(twin.state_dict())
