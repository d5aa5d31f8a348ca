"""Tell a stream's raw microphones from its silent, loopback and processed channels."""

from typing import Literal

import numpy as np

from firmware_config.geometry import SPEED_OF_SOUND_M_S

Role = Literal["microphone", "silent", "deaf", "loopback", "processed"]

WIDEST_M = 0.7  # Channels further apart in time than this are not microphones of one array.
_FRAME_S = 0.032  # Longer resolves finer in frequency, and blurs a clap.
_MOST_FRAMES = 360  # More is surer and slower.
_GROUPS = 12  # Of loud frames, each with a vote. More would each be less clear.
BIN_HZ, SHORTEST_S = 1 / _FRAME_S, 2 * _GROUPS * _FRAME_S
_LEAST_RISE_DB = 6.0  # Less judges by fainter sounds, with more mistakes.
_CLEANER_DB = 13.0  # No microphone hears a sound this much more clearly than its neighbours.
_LOOPBACK_DB = 32.0  # Above this it has no room noise at all.
_TINY = 1e-30


def channel_roles(samples: np.ndarray, rate_hz: int) -> list[Role]:
    """The role of each column of (samples, channels), which should hold both quiet and sound.

    A `silent` channel never changes, and a `deaf` one holds only noise. A `loopback` channel has
    the sound without the room. A `processed` one is late, denoised, or a copy or mix of others.
    """
    roles: list[Role] = ["microphone" if np.ptp(each) else "silent" for each in samples.T]
    live = np.flatnonzero([role == "microphone" for role in roles])
    if len(live) < 2 or len(samples) < SHORTEST_S * rate_hz:
        return roles
    quiet, loud = quiet_and_loud_spectra(samples, rate_hz, live)
    noise, sound = ((np.abs(each[16:128]) ** 2).mean(axis=(0, 2)) + _TINY for each in (quiet, loud))
    rise_db = 10 * np.log10(sound / noise)

    kept = np.ones(len(live), bool)

    def set_aside(which: np.ndarray, role: Role) -> None:
        for channel in live[kept & which]:
            roles[channel] = role
        kept[which] = False

    if np.sort(rise_db)[-2] > _LEAST_RISE_DB:
        set_aside(rise_db < _LEAST_RISE_DB / 2, "deaf")
        together = np.zeros_like(kept)
        together[kept] = _in_step(loud[:, kept])
        cleaner_db = rise_db - np.quantile(rise_db[together], 0.5, method="lower")
        set_aside(cleaner_db > _LOOPBACK_DB, "loopback")
        set_aside(~together, "processed")
        if kept.sum() > 2:
            # A more sensitive microphone stands clearer too, but has no less noise.
            quieter_db = 10 * np.log10(np.median(noise[together]) / noise)
            set_aside(cleaner_db + quieter_db.clip(0, 5) > _CLEANER_DB, "processed")
    for spectra in (quiet, loud):
        while (made := _made_from_others(spectra[:, kept], spectra is quiet)) is not None:
            set_aside(np.arange(len(live)) == np.flatnonzero(kept)[made], "processed")
    return roles


def quiet_and_loud_spectra(
    samples: np.ndarray, rate_hz: int, channels: np.ndarray
) -> list[np.ndarray]:
    """Of the quietest and of the loudest frames: (bins, channels, frames), with bins of BIN_HZ."""
    length = round(_FRAME_S * rate_hz)
    frames = samples[: len(samples) // length * length].reshape(-1, length, samples.shape[1])
    return [_spectra(frames[which][..., channels]) for which in _quiet_and_loud(frames, channels)]


def odd_treble(power: np.ndarray, hz: np.ndarray) -> np.ndarray:
    """From (hz, channels) of power: the channels whose treble is unlike the others'."""
    treble, bass = (
        power[(hz >= low) & (hz < high)].mean(axis=0) + _TINY
        for low, high in ((3000, 7000), (250, 1000))
    )
    balance_db = 10 * np.log10(treble / bass)
    return np.abs(balance_db - np.median(balance_db)) > 2


def _quiet_and_loud(frames: np.ndarray, live: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frame numbers, by the level of the middle channel."""
    power = np.array([np.diff(frames[..., each].astype(np.float32)).var(axis=1) for each in live])
    level = np.median(power / (power.mean(axis=1, keepdims=True) + _TINY), axis=0) + _TINY
    order = np.argsort(level)
    order = order[level[order] > _TINY] if (level > _TINY).sum() > 2 * _GROUPS else order
    quiet = order[: max(len(order) // 8, min(40, len(order) // 4))][:_MOST_FRAMES]
    threshold = max(np.sqrt(level[quiet[-1]] * level[order[-3]]), level[order[-3]] / 100)
    loud = np.sort(order[-max(_GROUPS, (level > threshold).sum()) :])
    return quiet, loud[:: -(-len(loud) // _MOST_FRAMES)]


def _spectra(frames: np.ndarray) -> np.ndarray:
    """(bins, channels, frames), in steps of 31.25 Hz up to 8 kHz."""
    window = np.hanning(frames.shape[1])[:, None]
    return np.fft.rfft(frames * window, axis=1)[:, :257].transpose(1, 2, 0)


def _in_step(spectra: np.ndarray) -> np.ndarray:
    """The largest set of channels that hear most sounds at nearly the same moment."""
    lags_s = np.abs(np.fft.fftfreq(512)) * _FRAME_S
    votes = []
    for group in np.array_split(spectra, _GROUPS, axis=2):
        cross = group @ group.conj().swapaxes(1, 2)
        correlation = np.fft.irfft(cross / (np.abs(cross) + _TINY), 512, axis=0)
        votes.append(lags_s[np.abs(correlation).argmax(axis=0)] <= WIDEST_M / SPEED_OF_SOUND_M_S)
    linked = np.mean(votes, axis=0) > 0.7
    core = linked[linked.sum(axis=1).argmax()]
    return linked[core].mean(axis=0) > 0.5


def _made_from_others(spectra: np.ndarray, in_quiet: bool) -> int | None:
    """A channel that the others predict, and without which they no longer predict each other.

    Above 3 kHz, real microphones each hear something of their own. Of a mix and its parts, the
    mix is the best predicted.
    """
    _, channels, frames = spectra.shape
    if channels < 2 or frames < 2 * channels:
        return None
    high = spectra[96:224]
    high = high / np.sqrt(np.square(np.abs(high)).sum(axis=2, keepdims=True) + _TINY)
    coherence = high @ high.conj().swapaxes(1, 2) + 1e-7 * np.eye(channels)

    def own_share(among: np.ndarray) -> np.ndarray:
        inverse = np.linalg.inv(coherence[:, among][:, :, among])
        return np.median(1 / np.einsum("fii->fi", inverse).real, axis=0)

    share = own_share(np.arange(channels))
    suspect = int(np.flatnonzero(share <= 1.01 * share.min())[-1])  # Of two copies, the later.
    others = np.delete(np.arange(channels), suspect)
    freed = own_share(others) / share[others]
    exact = share[suspect] < 0.002 and freed.max() > 30
    mixed = channels > 3 and share[suspect] < 0.05 and np.sort(freed)[-3] > 3
    # A loud sound makes close microphones predictable too, but only a mix loses treble.
    power = np.square(np.abs(spectra)).mean(axis=2)
    coloured = odd_treble(power, np.arange(len(power)) / _FRAME_S)[suspect]
    return suspect if (exact and in_quiet) or ((exact or mixed) and coloured) else None
