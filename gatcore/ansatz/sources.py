"""The options of the data that fixed-weight models run on, beside the CSBM."""

from typing import Annotated

from pydantic import Field

from gatcore.errors import spec_error
from gatcore.specs.data import DatasetSource
from gatcore.specs.section import Whole
from gatcore.specs.validation import unknown


class TwoGroupDataset(DatasetSource):
    """A real graph whose classes are merged into two groups."""

    one_vs_all: Annotated[
        Whole | str | None, Field(description="The class that is +1. Of two classes, by default the second")
    ] = None
    shift: Annotated[
        float | None,
        Field(ge=0, le=1e6, description="Moves the groups' means to this multiple of their own distance"),
    ] = None

    def positive_class(self, class_names: list[str]) -> int | None:
        """The index of the class that is +1, or None where no class is singled out."""
        if self.one_vs_all is None:
            return 1 if len(class_names) == 2 else None
        if str(self.one_vs_all) in class_names:
            return class_names.index(str(self.one_vs_all))
        # A number counts among the classes only if it cannot be mistaken for one of their names.
        numbered = any(name.lstrip("-").isdigit() for name in class_names)
        if isinstance(self.one_vs_all, int) and not numbered and 0 <= self.one_vs_all < len(class_names):
            return self.one_vs_all
        raise spec_error("/data/one_vs_all", unknown("class", self.one_vs_all, class_names[:100]))
