"""Make a bundle from a wide model. The streaming network's files are taken as they are."""

import io
from pathlib import Path

import numpy as np
from scipy.special import expit

from edge.classify.tagger_features import WINDOW_SAMPLES, log_mel
from edge.demo import sounds
from edge.inference.bundle import TAGGER_PREFIX
from edge.inference.manifest import PRECISIONS, Manifest
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.reference import REFERENCE_NAME, run_stream
from export.folder import checked_content, write_bundle
from firmware_config.errors import CheckFailed
from train.tagger.model import WideModel
from train.tagger.yamnet import Yamnet

# The mean, over windows, of the most that a probability may differ from the trained head's.
_MOST_DRIFT = {"fp32": 0.001, "fp16": 0.02, "int8": 0.15}
_MAKERS = (sounds.siren, sounds.phone, sounds.knock, sounds.hiss)


def export_wide(model: WideModel, out: Path) -> Manifest:
    yamnet, windows = Yamnet(model.backbone), _reference_windows()
    embeddings, label_scores = yamnet(windows)
    expected = np.hstack([expit(model.head.logits(embeddings, yamnet.classifier)), label_scores])
    features = np.array([log_mel(window)[None] for window in windows], np.float16)
    files, reference = model.files(), {"features": features[None]}
    scores: dict[str, dict[str, float]] = {}
    for precision in PRECISIONS:
        content = checked_content(model.tagger_graph(precision), precision)
        files[f"{TAGGER_PREFIX}{precision}.onnx"] = content
        with OnnxBackend(content, precision) as backend:
            found = run_stream(backend, features.astype(np.float32))
        drift = round(float(np.abs(found - expected).max(axis=1).mean()), 7)
        if not drift <= _MOST_DRIFT[precision]:
            raise CheckFailed(f"the {precision} tagger differs from the trained one by {drift}")
        reference[precision], scores[precision] = found[None], {"drift": drift}
    packed = io.BytesIO()
    np.savez_compressed(packed, **reference)  # type: ignore[arg-type]
    files[TAGGER_PREFIX + REFERENCE_NAME] = packed.getvalue()
    return write_bundle(out, model.description, files, scores)


def _reference_windows() -> list[np.ndarray]:
    """Synthetic, so that no training audio leaks into a bundle."""
    rng = np.random.default_rng(0)
    made = [np.resize(make(rng), WINDOW_SAMPLES) for make in 2 * _MAKERS]
    return [each / each.std() + rng.normal(0, 0.02, WINDOW_SAMPLES) for each in made]
