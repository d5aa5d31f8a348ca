"""The front end's settings, which a model's manifest holds."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

BLOCK_FRAMES = 4  # Between decisions. More cost less, and decide later.


class FrontEndSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    sample_rate_hz: int = Field(16000, ge=8000, le=96000)
    fft_samples: Literal[256, 512, 1024, 2048] = 512
    hop_samples: int = Field(256, ge=32, le=2048)
    mel_bands: int = Field(64, ge=8, le=256)
    lowest_hz: float = Field(50.0, ge=0, le=1000)
    floor_db: int = Field(-130, ge=-200, le=0)

    @model_validator(mode="after")
    def _frames_leave_no_gap(self) -> "FrontEndSettings":
        if self.hop_samples > self.fft_samples:
            raise ValueError("hop_samples is more than fft_samples")
        return self

    @property
    def bins(self) -> int:
        return self.fft_samples // 2 + 1

    @property
    def bin_hz(self) -> float:
        return self.sample_rate_hz / self.fft_samples

    @property
    def hop_s(self) -> float:
        return self.hop_samples / self.sample_rate_hz


def level_db(block_power: float, settings: FrontEndSettings) -> float:
    """From power summed over a block's bins: Parseval, for one side of a Hann-windowed spectrum."""
    return 10 * math.log10(block_power * 16 / 3 / settings.fft_samples**2 / BLOCK_FRAMES)
