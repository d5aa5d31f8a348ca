"""The part of a wide model's manifest that describes its second network, the tagger."""

import re
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

LABEL_THRESHOLD = 0.3  # For the backbone's own labels: lower names more sounds, and more wrongly.


class Tagger(BaseModel):
    """It gives the head's probabilities of `head_classes`, then the backbone's of `labels`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    head_classes: tuple[str, ...]
    labels: tuple[str, ...]
    streaming_classes: tuple[str, ...]  # The outputs of the streaming network beside it.
    # That network's share of a class's fused logit. A class that is not here is the tagger's alone.
    streaming_weights: dict[str, Annotated[float, Field(ge=0, le=1)]]
    # For a sound that lasts, the share of its activity that is kept from one window to the next.
    smoothing: dict[str, Annotated[float, Field(ge=0, lt=1)]]

    @property
    def output_shape(self) -> tuple[int, int]:
        return (1, len(self.head_classes) + len(self.labels))

    def output_of(self, name: str) -> int | None:
        """A label such as "Walk, footsteps" is also found as `walk_footsteps`, or as `walk`."""
        if name in self.head_classes:
            return self.head_classes.index(name)
        whole = [[label] for label in self.labels]
        for spellings in (whole, [label.split(",") for label in self.labels]):
            for index, each in enumerate(spellings):
                if _words(name) in map(_words, each):
                    return len(self.head_classes) + index
        return None


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
