"""Build the test card, card.c, and load it with audio."""

import subprocess
from pathlib import Path

import numpy as np


def build_card(folder: Path) -> Path:
    library, source = folder / "card.so", Path(__file__).with_suffix(".c")
    command = ["cc", "-shared", "-fPIC", "-DPIC", str(source), "-o", str(library), "-lasound"]
    subprocess.run(command, check=True)
    return library


def load_card(
    library: Path,
    folder: Path,
    audio: np.ndarray,
    rate_hz: int = 16000,
    format_name: str = "S16_LE",
    period_frames: int = 0,
) -> dict[str, str]:
    """Returns the environment in which the card is `alsa:mic`. Files in `folder` control it.

    With `period_frames`, it wakes its reader at that interval, whatever the reader asks for.
    """
    full = np.rint(audio * 2**31).astype("<i4")
    data = {
        "S16_LE": (full >> 16).astype("<i2"),
        "S24_3LE": full.reshape(-1, 1).view(np.uint8)[:, 1:],
        "S24_LE": (full >> 8) & 0xFFFFFF,  # With no sign in the padding, as on some cards.
    }.get(format_name, full)
    (folder / "audio.raw").write_bytes(data.tobytes())
    (folder / "alsa.conf").write_text(
        f'pcm_type.card {{ lib "{library}" }}\npcm.mic {{ type card; '
        f'setup "{rate_hz} {audio.shape[1]} {format_name} {period_frames} {folder}" }}\n'
        f'ctl_type.card {{ lib "{library}" }}\nctl.mic {{ type card; file "{folder}/mixer" }}\n'
    )
    return {"ALSA_CONFIG_PATH": str(folder / "alsa.conf")}
