"""A track-wise direction output: two vectors, and for each class a logit that it has the first.

With a vector for each class, a network that is unsure which of two sounds is which points between
them. This one is trained to be invariant to their order, so it finds both directions first.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from train.models.directions import at_unit_length, distances

_NAMING_WEIGHT = 0.2  # More learns sooner which sound is where, and more slowly where both are.
_SHARPNESS = 4  # More points less often between the two, and jumps more between precisions.
_LEAST_RIVALS = 0.1  # Of activity, so that a class that sounds alone goes by its own logit.


def outputs(classes: int) -> int:
    return 6 + classes


def decode(output: Tensor, activity: Tensor) -> Tensor:
    """(..., classes, 3). Of two active classes, the one with the higher logit has the first."""
    first, second, logits = _parts(output)
    weights = activity.square()
    votes = weights * logits
    rivals = weights.sum(-1, keepdim=True) - weights + _LEAST_RIVALS
    lead = logits - (votes.sum(-1, keepdim=True) - votes) / rivals
    share = (_SHARPNESS * lead).sigmoid()[..., None]
    return at_unit_length(second + share * (first - second))


def loss(output: Tensor, targets: Tensor) -> Tensor:
    """Both vectors point at a lone source. Several take the cheapest way to use both."""
    first, second, logits = _parts(output)
    active = targets[..., 0] > 0
    together = active.sum(-1, keepdim=True) > 1
    to_first = distances(first, targets) + _NAMING_WEIGHT * softplus(-logits) * together
    to_second = distances(second, targets) + _NAMING_WEIGHT * softplus(logits) * together
    lead = (to_second - to_first).detach()
    most = lead.masked_fill(~active, -torch.inf).amax(-1, keepdim=True)
    least = lead.masked_fill(~active, torch.inf).amin(-1, keepdim=True)
    share = torch.where(together, lead > (most + least) / 2, 0.5)
    return (torch.lerp(to_second, to_first, share) * active).sum() / active.sum().clamp(min=1)


def _parts(output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return output[..., None, :3], output[..., None, 3:6], output[..., 6:]
