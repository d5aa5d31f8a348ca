"""What the machine that trains is fast at."""

import torch


def has_fast_bfloat16(device: str) -> bool:
    """Elsewhere it is emulated, and far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()
