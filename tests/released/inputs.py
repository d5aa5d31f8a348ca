"""What the stored runs were trained on. A run resumes only on the same names and labels."""

import numpy as np
import soundfile

RATE_HZ = 16000
_LABELS = (
    "sound_event_recording,start_time,end_time,ele,azi,dist\n"
    "sweep,0.5,1.5,0,40,1\n"
    "rattle,2.0,3.0,0,-90,1\n"
)


def sound(name, rng):
    """One second of a rising tone, or of pulsed noise."""
    time_s = np.arange(RATE_HZ) / RATE_HZ
    if name == "sweep":
        return 0.3 * np.sin(2 * np.pi * rng.uniform(600, 800) * (time_s + time_s**2))
    return rng.normal(0, 0.1, RATE_HZ) * (time_s % 0.1 < 0.05)


def scene(rng):
    """Four seconds on four channels, with the sounds where `_LABELS` has them."""
    audio = rng.normal(0, 1e-3, (4 * RATE_HZ, 4))
    for name, start, delays in (("sweep", 8000, (0, 1, 2, 3)), ("rattle", 32000, (3, 0, 3, 0))):
        samples = sound(name, rng)
        for channel, delay in enumerate(delays):
            audio[start + delay :][:RATE_HZ, channel] += samples
    return audio


def write_clips(folder):
    rng = np.random.default_rng(0)
    for name in ("sweep", "rattle"):
        (folder / name).mkdir(parents=True)
        for number in range(6):
            soundfile.write(folder / name / f"{number}.wav", sound(name, rng), RATE_HZ)
    return folder


def write_set(folder):
    rng = np.random.default_rng(0)
    for part in ("mic_dev", "metadata_dev"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("sweep\nrattle\n")
    for split in range(1, 5):
        soundfile.write(folder / f"mic_dev/split{split}_ir0_ov1_1.wav", scene(rng), RATE_HZ)
        (folder / f"metadata_dev/split{split}_ir0_ov1_1.csv").write_text(_LABELS)
    return folder
