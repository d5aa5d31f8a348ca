"""Decode, trim and cut recordings."""

import io

import av
import numpy as np

from train.sets.clip import ANY_TAGS

RATE_HZ = 16000
_SILENCE = 1e-3  # Of the peak: lower keeps more of a tail, and more padding.
_DIRECT_SOUND = 0.3  # Of the peak: lower may start on noise, and higher on a reflection.
_LEAD_SAMPLES = 16  # Before the direct sound, for the resampler's ringing.


def decode(data: bytes, longest_s: float) -> np.ndarray:
    """The louder of the first two channels, since a sum of spaced microphones is comb-filtered."""
    resampler, blocks, samples = av.AudioResampler("fltp", rate=RATE_HZ), [], 0
    with av.open(io.BytesIO(data), "r", **ANY_TAGS) as container:
        container.streams.audio[0].codec_context.thread_count = 1
        for frame in container.decode(audio=0):
            blocks += resampler.resample(frame)
            samples += frame.samples
            if samples >= longest_s * frame.rate:
                break
    blocks += resampler.resample(None)
    if not blocks:
        return np.zeros(0)
    # The planes are read directly, because PyAV's arrays fail at eight channels and more.
    channels = np.array(
        [
            np.hstack(
                [np.frombuffer(bytes(b.planes[channel]), np.float32, b.samples) for b in blocks]
            )
            for channel in range(min(blocks[0].layout.nb_channels, 2))
        ]
    )
    return channels[channels.std(axis=1).argmax(), : int(longest_s * RATE_HZ)]


def without_silent_ends(sound: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(np.abs(sound) > _SILENCE * np.abs(sound).max(initial=0))
    return sound[loud[0] : loud[-1] + 1] if len(loud) else sound[:0]


def from_direct_sound(response: np.ndarray) -> np.ndarray:
    start = int(np.argmax(np.abs(response) > _DIRECT_SOUND * np.abs(response).max()))
    return response[max(start - _LEAD_SAMPLES, 0) :]


def pieces(sound: np.ndarray, longest_s: float) -> list[np.ndarray]:
    """Of equal length."""
    return np.array_split(sound, -(-len(sound) // int(longest_s * RATE_HZ)))


def at_full_scale(sound: np.ndarray) -> np.ndarray:
    return sound * (0.9 / np.abs(sound).max())
