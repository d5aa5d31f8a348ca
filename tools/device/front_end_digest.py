"""Print a checksum of each stage of the front end, to compare machines bit for bit."""

import hashlib
import json

import numpy as np

from edge.frontend.gcc import GccPhat, cross_spectra, phasors
from edge.frontend.mel import LogMel
from edge.frontend.settings import FrontEndSettings
from edge.frontend.stream import SpectrumStream
from firmware_config.array_file import load_array

_WIDE = FrontEndSettings(sample_rate_hz=32000, fft_samples=1024, hop_samples=320, mel_bands=96)
_CASES = ((FrontEndSettings(), 16000), (FrontEndSettings(), 44100), (_WIDE, 48000))


def fading_noise(samples: int) -> np.ndarray:
    """From full scale down to the last bit, and the same on every release of numpy."""
    noise = np.frombuffer(hashlib.shake_128().digest(samples * 16), "<i4").reshape(-1, 4)
    return noise >> (np.arange(samples, dtype=np.int32) * 24 // samples)[:, None]


def digests() -> dict[str, str]:
    array = load_array("tau-mic").model_copy(update={"gains": (1.0, -1.3, 0.7, 1.0)})
    result = {}
    for settings, rate_hz in _CASES:
        spectra = SpectrumStream(settings, array, rate_hz, 1).process(fading_noise(rate_hz))
        assert spectra
        cross = cross_spectra(phasors(spectra))
        stages = {
            "mantissa": spectra.mantissa,
            "exponent": spectra.exponent,
            "log_mel": LogMel(settings)(spectra.power, spectra.exponent),
            "cross_spectra": cross,
            "gcc_phat": GccPhat(settings, 48)(cross),
        }
        for name, values in stages.items():
            content = (values + 0).tobytes()  # An integer's zero has no sign.
            result[f"{name} from {rate_hz} Hz"] = hashlib.sha256(content).hexdigest()
    return result


if __name__ == "__main__":
    print(json.dumps(digests()))
