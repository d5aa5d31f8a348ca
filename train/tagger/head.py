"""The wide model's head: from YAMNet's embedding and logits to a logit for each of our classes.

It is one linear layer over three groups of features. For each class that YAMNet has labels for,
the prior is the highest of their logits. Then come logs of summed odds, such as of a class's
rivals. These two can name a class that had no clips to learn from. The third group is a hidden
layer on the embedding, to which every training adds units.
"""

import io
from dataclasses import dataclass, fields

import numpy as np

from train.tagger.backbone import Backbone, Layer
from train.tagger.graph import GraphWriter

_REPLAY_STEPS = 16  # Of an embedding's square root. More is truer, and makes a larger file.


@dataclass(frozen=True)
class Head:
    labels: np.ndarray  # (priors, most labels) of YAMNet's outputs, filled up by repeating.
    offsets: np.ndarray  # (priors,) taken from each, since YAMNet favours its common labels.
    rivals: np.ndarray  # (sums, priors): how much each class's odds count in each sum.
    hidden_weights: np.ndarray  # (units, width)
    hidden_bias: np.ndarray
    weights: np.ndarray  # (classes, priors + sums + units)
    bias: np.ndarray
    replay: np.ndarray  # Packed embeddings, on which later training keeps the head's answers.

    @classmethod
    def from_bytes(cls, content: bytes) -> "Head":
        with np.load(io.BytesIO(content)) as arrays:
            return cls(*(arrays[field.name] for field in fields(cls)))

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez_compressed(content, **vars(self))
        return content.getvalue()

    def highest_logits(self, embeddings: np.ndarray, classifier: Layer) -> np.ndarray:
        """(n, priors)"""
        return (embeddings @ classifier.weights.T + classifier.bias)[:, self.labels].max(axis=2)

    def prior_features(self, highest_logits: np.ndarray) -> np.ndarray:
        """(n, priors + sums)"""
        priors = highest_logits - self.offsets
        return np.hstack([priors, np.log(np.exp(priors) @ self.rivals.T + 1)])

    def logits(self, embeddings: np.ndarray, classifier: Layer) -> np.ndarray:
        hidden = np.maximum(embeddings @ self.hidden_weights.T + self.hidden_bias, 0)
        priors = self.prior_features(self.highest_logits(embeddings, classifier))
        return np.hstack([priors, hidden]) @ self.weights.T + self.bias

    def write(self, graph: GraphWriter, backbone: Backbone) -> str:
        """Add the whole tagger to `graph`: the head's probabilities, and then YAMNet's."""
        embedding = graph.embedding(backbone)
        logits = graph.dense(embedding, backbone.classifier.weights, backbone.classifier.bias)
        labels = graph.add("Gather", logits, self.labels.astype(np.int64), axis=1)
        highest = graph.add("ReduceMax", labels, np.array([2]), keepdims=0)
        priors = graph.add("Sub", highest, self.offsets.astype(np.float32))
        odds = graph.dense(graph.add("Exp", priors), self.rivals, np.ones(len(self.rivals)))
        hidden = graph.add("Relu", graph.dense(embedding, self.hidden_weights, self.hidden_bias))
        features = graph.add("Concat", priors, graph.add("Log", odds), hidden, axis=1)
        own = graph.dense(features, self.weights, self.bias)
        return graph.add("Sigmoid", graph.add("Concat", own, logits, axis=1))


def pack(embeddings: np.ndarray) -> np.ndarray:
    return np.rint(np.sqrt(embeddings) * _REPLAY_STEPS).astype(np.uint8)


def unpack(replay: np.ndarray) -> np.ndarray:
    return np.square(replay.astype(np.float32) / _REPLAY_STEPS)
