"""Join what the tagger and the streaming network say of one window, as a weighted sum of logits."""

import numpy as np

from edge.inference.manifest import ModelDescription

# The streaming network is never taken as surer than this, so that a sure tagger overrules it.
_STREAMING_DOUBT = 0.01
_TAGGER_DOUBT = 1e-6


class Fusion:
    def __init__(self, description: ModelDescription) -> None:
        tagger, classes = description.tagger, description.classes
        assert tagger
        self._tagged = np.array([tagger.output_of(name) for name in classes], int)
        # (classes, streaming outputs): 1 where both networks name the class.
        self._shared = np.equal.outer(classes, [*tagger.streaming_classes, ""]).astype(np.float32)
        self._weights = np.array([tagger.streaming_weights.get(name, 0) for name in classes], "f")
        self._keep = np.array([tagger.smoothing.get(name, 0) for name in classes], "f")

    def __call__(self, tags: np.ndarray, streamed: np.ndarray, before: np.ndarray) -> np.ndarray:
        """A track's next activity. `streamed` is each streaming output's peak in the window."""
        peaks = self._shared @ streamed
        logits = _logit(tags[self._tagged], _TAGGER_DOUBT)
        logits += (_logit(peaks, _STREAMING_DOUBT) - logits) * self._weights
        fused = 1 / (1 + np.exp(-logits))
        fused += (before[:-1] - fused) * self._keep
        # What the streaming network could not name is no other sound, if the tagger names it.
        return np.append(fused, min(streamed[-1], 1 - (fused - peaks).max()))


def _logit(probability: np.ndarray, doubt: float) -> np.ndarray:
    probability = probability.clip(doubt, 1 - doubt)
    return np.log(probability / (1 - probability))
