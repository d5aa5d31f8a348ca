"""The front end once more, written plainly on int64, as docs/front-end.md specifies it."""

from math import gcd, isqrt

import numpy as np

from edge.frontend.mel import mel_filters
from edge.frontend.resample import polyphase_taps


def q(values, bits):
    return np.rint(np.asarray(values) * 2.0**bits).astype(np.int64)


def round_shift(values, bits):
    """Divide by 2^bits, with halves to even."""
    if bits <= 0:
        return values << -bits
    return (values + (1 << (bits - 1)) - 1 + ((values >> bits) & 1)) >> bits


def resample(samples, from_hz, to_hz, count):
    up, down = to_hz // gcd(from_hz, to_hz), from_hz // gcd(from_hz, to_hz)
    taps = polyphase_taps(up, down).astype(np.int64)
    padded = np.pad(samples, ((0, 0), (taps.shape[1] // 2 - 1, 0)))
    sums = [
        padded[:, n * down // up :][:, : taps.shape[1]] @ taps[n * down % up] for n in range(count)
    ]
    return round_shift(np.array(sums).T, 22).clip(-(2**23), 2**23 - 1)


def spectrum(frame):
    """(channels, size) to real and imaginary mantissas, and their exponent."""
    size = frame.shape[1]
    columns, window = size // 32, np.sin(np.pi * np.arange(size) / size) ** 2
    first, headroom = [], max(0, 23 - int(np.abs(frame).max()).bit_length())
    frame = frame << headroom
    for k1 in range(17):
        angle = -2 * np.pi * k1 * (np.arange(size) // columns) / 32
        products = [frame * q(part * window, 25) for part in (np.cos(angle), np.sin(angle))]
        first.append([round_shift(p.reshape(-1, 32, columns).sum(axis=1), 24) for p in products])
    real, imaginary = np.zeros((2, len(frame), size // 2 + 1), np.int64)
    for wanted in range(size // 2 + 1):
        k, sign = (wanted, 1) if wanted % 32 <= 16 else (size - wanted, -1)
        angle = -2 * np.pi * (k * np.arange(columns) % size) / size
        (a, b), cos, sin = first[k % 32], q(np.cos(angle), 18), q(np.sin(angle), 18)
        real[:, wanted], imaginary[:, wanted] = a @ cos - b @ sin, sign * (a @ sin + b @ cos)
    most = 16 * max(np.abs(real[:, 2:]).max(), np.abs(imaginary[:, 2:]).max())
    real, imaginary = real.clip(-most, most), imaginary.clip(-most, most)  # A DC offset.
    shift = int(max(np.abs(real).max(), np.abs(imaginary).max())).bit_length() - 23
    return round_shift(real, shift), round_shift(imaginary, shift), shift - 42 - headroom


def log_mel(power, exponent, settings, mask=None, channels=1):
    """One plane of one frame."""
    filters = mel_filters(settings)
    used = np.arange(len(filters)) >= np.flatnonzero(filters.any(axis=1))[0]
    shift = int(power[used].max()).bit_length() - 33
    narrow = power[used] >> shift if shift > 0 else power[used] << -shift
    if mask is not None:
        narrow = narrow * mask[used] >> 8
    decibels = []
    for band in filters[used].T:
        energy = int(narrow @ q(band / band.sum(), 19))
        top_bits = (energy << 11) >> energy.bit_length()
        octaves = energy.bit_length() + shift + 2 * exponent
        value = q(10 * np.log10((top_bits + 0.5) / 2048), 16) + octaves * q(10 * np.log10(2), 16)
        value += q(10 * np.log10(band.sum() / channels / 2**19), 16)
        decibels.append(max(value if energy else -(2**40), settings.floor_db << 16))
    return np.array(decibels)


def phasors(real, imaginary):
    length = np.array([[isqrt(int(each)) for each in row] for row in real**2 + imaginary**2])
    divisor = np.maximum(length, max(length[:, 2:].max() >> 12, 1 << 7))
    gain = (1 << 39) // divisor
    return round_shift(real * gain, 28), round_shift(imaginary * gain, 28)


def cross_spectra(real, imaginary):
    i, j = np.triu_indices(len(real), 1)
    return real[j] * real[i] + imaginary[j] * imaginary[i], imaginary[j] * real[i] - real[
        j
    ] * imaginary[i]


def gcc(real, imaginary, lags):
    size = 2 * (real.shape[1] - 1)
    bins, bits = np.arange(size // 2 + 1)[:, None], 17 - int(np.log2(size))
    angle = 2 * np.pi * (bins * np.arange(-lags // 2, lags // 2) % size / size)
    halve = np.where(bins % (size // 2), 1, 0.5)
    cos, sin = q(np.cos(angle) * halve, bits), q(np.sin(angle) * halve, bits)
    return round_shift(real, 15) @ cos - round_shift(imaginary, 15) @ sin
