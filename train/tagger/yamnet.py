"""YAMNet on windows of audio, for training: as the starter's teacher, and under the head."""

from collections.abc import Iterable

import numpy as np

from edge.classify.tagger_features import log_mel
from edge.inference.manifest import Precision
from edge.inference.onnx_backend import OnnxBackend
from train.tagger.backbone import read_backbone
from train.tagger.graph import GraphWriter


class Yamnet:
    """Runs on the calling thread. INT8 takes a third less time, and moves an embedding by 6%."""

    def __init__(self, file: bytes, precision: Precision = "fp32") -> None:
        backbone, graph = read_backbone(file), GraphWriter(precision)
        classifier = backbone.classifier
        embedding = graph.embedding(backbone)
        scores = graph.add("Sigmoid", graph.dense(embedding, classifier.weights, classifier.bias))
        both = graph.add("Concat", embedding, scores, axis=1)
        model = graph.model(both, sum(classifier.weights.shape))
        self._backend = OnnxBackend(model.SerializeToString(), precision)
        self.labels, self.classifier = backbone.labels, classifier

    def __call__(self, windows: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """(n, 15600) at 16 kHz and any level, to (n, 1024) embeddings and (n, 521) scores."""
        rows = [self._backend.infer(log_mel(window)[None]) for window in windows]
        both = np.reshape(rows, (-1, self._backend.scores_shape[1])).astype(np.float32, copy=False)
        return both[:, : -len(self.labels)], both[:, -len(self.labels) :]
