"""CPU of TDCAM in eager torch with librosa features, against bundles in our pipeline."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
import torch
from scipy.signal import resample_poly
from threadpoolctl import threadpool_limits
from typer import Argument

from edge import Listener
from edge.commands.command_line import print_result, run_command
from edge.fixed_array.features import Standardiser
from edge.fixed_array.window import SlidingWindow
from firmware_config.settings import PrecisionChoice
from tools.front_end_speed import with_librosa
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
        planes = np.concatenate(features(block.T), axis=1, dtype=np.float32).swapaxes(0, 1)
        list(window.push(standardise(planes)))


def _ours(listener: Listener, blocks: list[np.ndarray]) -> None:
    listener.reset()
    for block in blocks:
        listener.process(block)


def tdcam_speed(
    scene: Annotated[Path, Argument(help="A tau-mic recording; a busy one is fairest.")],
    run: Annotated[Path, Argument(help="A run of tdcam with the paper's features.")],
    bundle: Annotated[Path, Argument(help="That run, exported.")],
    causal: Annotated[Path | None, Argument(help="A causal bundle; the starter if none.")] = None,
    seconds: int = 20,
    rounds: int = 3,
) -> None:
    """All get the same 32 kHz audio, a hop at a time, on one thread. Rounds are taken in turn."""
    loaded, (audio, rate_hz) = load_run(run), soundfile.read(scene, dtype="float32")
    settings, bound = loaded.description.front_end, loaded.description.fixed_array
    assert bound
    audio = resample_poly(audio[: seconds * rate_hz], settings.sample_rate_hz, rate_hz)
    hop = bound.hop_frames * settings.hop_samples
    blocks = np.split(audio, range(hop, len(audio), hop))
    contenders: dict[str, Callable[[list[np.ndarray]], None]] = {
        "torch_and_librosa": partial(_reference, loaded)
    }
    models: list[tuple[str, Path | None, PrecisionChoice]] = [
        ("tdcam", bundle, "fp32"),
        ("tdcam", bundle, "int8"),
        ("causal", causal, "fp32"),
    ]
    for name, model, precision in models:
        listener = Listener(
            bound.array, model, sample_rate_hz=settings.sample_rate_hz, precision=precision
        )
        contenders[f"{name}_{precision}"] = partial(_ours, listener)
    torch.set_num_threads(1)
    times_s: dict[str, list[float]] = {name: [] for name in contenders}
    with threadpool_limits(1):
        _reference(loaded, blocks[:3])  # librosa compiles parts of itself at first use.
        for name, contender in [*contenders.items()] * rounds:
            start = time.process_time()
            contender(blocks)
            times_s[name].append(time.process_time() - start)
    audio_s = len(audio) / settings.sample_rate_hz
    cost_ms = {name: float(np.median(each)) * 1000 / audio_s for name, each in times_s.items()}
    reference_ms = cost_ms["torch_and_librosa"]
    print_result(
        {
            name: {"ms_per_audio_s": round(each, 1), "speed_up": round(reference_ms / each, 2)}
            for name, each in cost_ms.items()
        }
    )


if __name__ == "__main__":
    run_command(tdcam_speed)
