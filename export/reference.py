"""Inputs and each precision's outputs, against which a device checks its engines.

The sounds are synthetic, so no training audio leaks into a bundle.
"""

import io

import numpy as np

from edge.demo import sounds
from edge.fixed_array.features import FeatureExtractor, Standardiser
from edge.frontend.stream import SpectrumStream
from edge.inference.manifest import PRECISIONS, ModelDescription
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.reference import run_stream
from export.measure import steps_of
from firmware_config.geometry import Geometry
from train.clips.examples import Examples
from train.clips.library import Library
from train.sets.clip import Clip

_MAKERS = (sounds.siren, sounds.phone, sounds.knock, sounds.hiss)
_STREAMS, _STEPS = 8, 10
_WINDOWS = 2


def make_reference(description: ModelDescription, files: dict[str, bytes]) -> bytes:
    streams = _windows(description) if description.fixed_array else _streams(description)
    arrays = {"features": np.array(streams, np.float16)}
    for precision in PRECISIONS:
        with OnnxBackend(files[f"{precision}.onnx"], precision) as backend:
            inputs = arrays["features"].astype(np.float32)
            arrays[precision] = np.array([run_stream(backend, steps) for steps in inputs])
    content = io.BytesIO()
    np.savez_compressed(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


def _streams(description: ModelDescription) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    long = [np.resize(make(rng), 3 * sounds.RATE_HZ).astype(np.float32) for make in _MAKERS]
    clips = [Clip(each, np.array([0]), np.array([len(each)])) for each in long]
    examples = Examples(Library(("any",), [[clips], [clips]]), description, [0], varied=False)
    streams = [steps_of(examples.example(), description) for _ in range(3 * _STREAMS)]
    return [steps[:_STEPS] for steps in streams if len(steps) >= _STEPS][:_STREAMS]


def _windows(description: ModelDescription) -> list[np.ndarray]:
    """Each channel has the sound at a delay of its own, and noise."""
    bound, settings, rng = description.fixed_array, description.front_end, np.random.default_rng(0)
    assert bound
    planes, standardise = (
        FeatureExtractor(settings, bound.inputs, Geometry(bound.array)),
        Standardiser(bound.standardisation),
    )
    length, windows = bound.window_frames * settings.hop_samples, []
    for make in _MAKERS[-_WINDOWS:]:
        sound = np.resize(np.pad(make(rng), (length // 4, length // 4)), length)
        delays = rng.integers(4, size=bound.array.wanted_channels)
        audio = np.column_stack([np.roll(sound, delay) for delay in delays]) / sound.std()
        audio = 0.01 * audio + rng.normal(0, 3e-4, audio.shape)
        spectra = SpectrumStream(settings, bound.array, settings.sample_rate_hz, 1).process(audio)
        assert spectra
        windows.append(standardise(planes(spectra))[None, None])
    return windows
