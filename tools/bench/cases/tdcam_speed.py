"""CPU of TDCAM in eager torch with librosa features, against bundles in our pipeline."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from typer import Argument

from edge import Listener
from edge.fixed_array.features import Standardiser
from edge.fixed_array.window import SlidingWindow
from firmware_config.settings import PrecisionChoice
from tools.bench import Result
from tools.bench.cases.front_end import with_librosa
from tools.bench.timing import cpu_ms_per_audio_s
from train.evaluation.model import TorchBackend
from train.run import Run, load_run


def _reference(run: Run, blocks: list[np.ndarray]) -> None:
    assert run.description.fixed_array
    features, standardise = (
        with_librosa(),
        Standardiser(run.description.fixed_array.standardisation),
    )
    window = SlidingWindow(run.description.fixed_array, TorchBackend(run.network).infer)
    for block in blocks:
        stacked = np.concatenate(features(block.T), axis=1, dtype=np.float32).swapaxes(0, 1)
        list(window.push(standardise(stacked)))


def _ours(listener: Listener, blocks: list[np.ndarray]) -> None:
    listener.reset()
    for block in blocks:
        listener.process(block)


def run(
    scene: Annotated[Path, Argument(help="A tau-mic recording; a busy one is fairest.")],
    run_folder: Annotated[Path, Argument(help="A run of tdcam with the paper's features.")],
    bundle: Annotated[Path, Argument(help="That run, exported.")],
    causal: Annotated[Path | None, Argument(help="A causal bundle; the starter if none.")] = None,
    seconds: int = 20,
    rounds: int = 3,
) -> Result:
    """All get the same 32 kHz audio, a hop at a time, on one thread. Rounds are taken in turn."""
    loaded, (audio, rate_hz) = load_run(run_folder), soundfile.read(scene, dtype="float32")
    settings, fixed_array = loaded.description.front_end, loaded.description.fixed_array
    assert fixed_array
    audio = resample_poly(audio[: seconds * rate_hz], settings.sample_rate_hz, rate_hz)
    hop = fixed_array.hop_frames * settings.hop_samples
    blocks = np.split(audio, range(hop, len(audio), hop))
    contenders: dict[str, Callable[[], None]] = {
        "torch_and_librosa": partial(_reference, loaded, blocks)
    }
    models: list[tuple[str, Path | None, PrecisionChoice]] = [
        ("tdcam", bundle, "fp32"),
        ("tdcam", bundle, "int8"),
        ("causal", causal, "fp32"),
    ]
    for name, model, precision in models:
        listener = Listener(
            fixed_array.array, model, sample_rate_hz=settings.sample_rate_hz, precision=precision
        )
        contenders[f"{name}_{precision}"] = partial(_ours, listener, blocks)
    torch.set_num_threads(1)
    _reference(loaded, blocks[:3])  # librosa compiles parts of itself at first use.
    cost_ms = cpu_ms_per_audio_s(contenders, len(audio) / settings.sample_rate_hz, rounds)
    return {
        name: {"ms_per_audio_s": each, "speed_up": round(cost_ms["torch_and_librosa"] / each, 2)}
        for name, each in cost_ms.items()
    }
