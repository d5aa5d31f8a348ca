"""Choose among rival hypotheses, or choose none if the events do not settle it.

With two sources, a ray of one also crosses the rays of the other. Such a ghost can look as good as
a true source, but it leaves the other events unexplained. So whole explanations are compared.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edge.hub.hypotheses import SOURCE_COST, Hypothesis, Members
from edge.hub.observations import Observation, is_crowded

_SURE = 0.9  # The probability that a source needs. Higher gives fewer ghosts and fewer positions.
# Devices blend or miss sounds that come together. So amid signs of another sound a source needs
# three rays that agree well. Lower places more of such sounds, with more ghosts.
_CROWDED_SCORE = 8.0
_NEGLIGIBLE_SCORE, _MOST_EXPLANATIONS = -2.0, 32  # These bound the search.


class _Explanation(NamedTuple):
    score: float
    sources: tuple[int, ...]  # Numbers of hypotheses.
    owners: dict[Observation, tuple[float, int]]  # Each event's score, under the one it suits best.


def associate(
    observation: Observation, hypotheses: Sequence[Hypothesis], everything: Sequence[Observation]
) -> tuple[Hypothesis, Members] | None:
    """The source of one event, with those of its members that no other source explains better."""
    explanations = _explanations(hypotheses)
    best = explanations[0]
    if observation not in best.owners:
        return None
    _, number = best.owners[observation]
    weights = [math.exp(each.score - best.score) for each in explanations]
    held = (w for w, each in zip(weights, explanations, strict=True) if number in each.sources)
    if sum(held) < _SURE * sum(weights):
        return None
    source = hypotheses[number]
    # Any two rays cross, so a pair explains its events only where there is no third device.
    enough = min(3, len({each.event.device for each in everything}))
    sizes = Counter(owner for _, owner in best.owners.values())
    explained = {each for each, (_, owner) in best.owners.items() if sizes[owner] >= enough}
    unexplained = [each for each in everything if each not in explained]
    if source.score < _CROWDED_SCORE and is_crowded(source.members, unexplained):
        return None
    owned = {each for each, (_, owner) in best.owners.items() if owner == number}
    return source, {each: ray for each, ray in source.members.items() if each in owned}


def _explanations(hypotheses: Sequence[Hypothesis]) -> list[_Explanation]:
    """The likeliest sets of sources, best first, by a beam search."""
    beam = [_Explanation(0.0, (), {})]
    for number, hypothesis in enumerate(hypotheses):
        for score, sources, owners in list(beam):
            taken, gain = {}, -SOURCE_COST
            for each, own in hypothesis.scores.items():
                before, _ = owners.get(each, (0.0, None))
                if own > before:
                    taken[each], gain = (own, number), gain + own - before
            if len(taken) > 1 and gain > _NEGLIGIBLE_SCORE:
                beam.append(_Explanation(score + gain, (*sources, number), owners | taken))
        beam = sorted(beam, key=lambda each: -each.score)[:_MOST_EXPLANATIONS]
    return beam
