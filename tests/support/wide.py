"""A wide model on the stand-in for YAMNet."""

from dataclasses import replace

import numpy as np

from export.wide import export_wide
from tests.support.stand_in_yamnet import STAND_IN
from train.tagger.model import WideModel


def wide_model(**logits):
    """Whatever it hears, its head gives these classes these logits, and rules the others out."""
    model = WideModel.shipped(STAND_IN)
    bias = np.float32([logits.get(name, -12) for name in model.tagger.head_classes])
    head = replace(model.head, weights=0 * model.head.weights, bias=bias)
    return replace(model, head=replace(head, replay=head.replay[:200]))


def wide_bundle(folder, **logits):
    export_wide(wide_model(**logits), folder)
    return folder
