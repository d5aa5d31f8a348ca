"""Find the stretches of other sound that a network is most inclined to name."""

from collections.abc import Sequence

import numpy as np

from edge.inference.manifest import ModelDescription
from train.clips.examples import Examples
from train.clips.library import Library
from train.cores import on_all_cores
from train.models import Network
from train.run import step_outputs
from train.sets.clip import Clip, make_clip

_PIECE_S = 3.0
_PIECES_OF_A_JOB = 512
_LEAST_ACTIVITY = 0.15  # Lower keeps more clips, and easier ones.


def hard_negatives(
    network: Network, description: ModelDescription, clips: Sequence[Clip], classes: Sequence[str]
) -> list[Clip]:
    """Each piece of `clips` is played once, and kept if it stirs one of `classes`."""
    rate_hz = description.front_end.sample_rate_hz
    length, outputs = round(_PIECE_S * rate_hz), [description.classes.index(c) for c in classes]
    pieces = [
        each.samples[start : start + length]
        for each in clips
        for start in range(0, max(1, len(each.samples) - length // 3), length)
    ]

    def search(first: int) -> list[Clip]:
        made = (
            make_clip(each.astype(np.float32), rate_hz)
            for each in pieces[first:][:_PIECES_OF_A_JOB]
        )
        own, library = [each for each in made if each], Library((), [[]])
        renderer = Examples(library, description, [first], varied=False)
        examples = [renderer.plain_example(each) for each in own]
        peaks = [rows[:, outputs].max() for rows in step_outputs(network, description, examples)]
        return [each for each, peak in zip(own, peaks, strict=True) if peak > _LEAST_ACTIVITY]

    parts = on_all_cores(search, range(0, len(pieces), _PIECES_OF_A_JOB), "Hard negatives")
    return [each for part in parts for each in part]
