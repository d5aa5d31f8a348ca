"""Watch the microphones block by block, so that the result does not depend on the input's cuts."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge.frontend.settings import BLOCK_FRAMES, FrontEndSettings
from edge.frontend.stft import Spectra
from edge.health import report
from edge.health.coherence import Coherence
from edge.health.levels import SILENT_DB, Finding, Levels, subdue
from edge.health.microphone_state import MicrophoneState
from edge.health.raw import RawStream
from edge.health.report import Health, Microphone, State
from firmware_config.geometry import Geometry

_REVIEW_BLOCKS = 16  # Longer tells coherence from chance better, and reports later.
_LEVEL_BLOCKS = 4  # Of the levels that are shown. Longer is steadier, and blurs a clap.
_RECHECK_BLOCKS = 4  # A microphone that has failed is looked at this often.
_ZERO_BLOCKS = 15  # Cards give zeros for a moment as they start.
_HISS_BLOCKS = 32  # Shorter would take a pause in a clean recording for a deaf card.
_MOVED_HOLD_BLOCKS = 32  # Bridges pauses in the evidence, and delays the bearings' return.
_SILENT = 10 ** (SILENT_DB / 10)
_LAST_BITS = 10 ** (-85 / 10)  # Under two 16-bit steps. Higher would take in a healthy capsule.
_MAY_CLIP = 10 ** (-16 / 10)  # Quieter blocks are spared the look at their samples.
_CLIPPED_BLOCKS, _CLIPPING_HOLD_BLOCKS = 3, 48  # So many within so many are reported.


class Selection(NamedTuple):
    microphones: tuple[int, ...]  # Those that can be trusted.
    moved: bool = False  # The stream's channels are not where the array says.


class Monitor:
    def __init__(self, geometry: Geometry, settings: FrontEndSettings, rate_hz: int) -> None:
        self._geometry, array = geometry, geometry.array
        self._all = tuple(range(array.microphones))
        self._levels = Levels(geometry, settings, 0.45 * min(rate_hz, settings.sample_rate_hz))
        self._coherence = None if array.ambisonics else Coherence(geometry, settings)
        self._raw = RawStream(array, BLOCK_FRAMES * settings.hop_s * rate_hz)
        self._may_clip = _MAY_CLIP * min(1, float(np.square(array.gains or 1.0).min()))
        self._last_bits = _LAST_BITS * float(np.square(array.gains or 1.0).max())
        self.reset()

    def reset(self) -> None:
        self._states = [MicrophoneState() for _ in self._all]
        self._recent: deque[Spectra] = deque(maxlen=_REVIEW_BLOCKS)
        self._clipped_at = [deque[int](maxlen=_CLIPPED_BLOCKS) for _ in self._all]
        self._blocks = self._zero_blocks = self._faint_blocks = self._moved_until = 0
        self._copies = self._is_deaf = False
        self._select(Selection(self._all))
        self.interrupt()

    def interrupt(self) -> None:
        """The stream starts again after a gap. What is known of the microphones still holds."""
        self._raw.reset()

    def process(
        self, samples: np.ndarray, spectra: Spectra | None
    ) -> Iterator[tuple[Spectra, Selection]]:
        """Cut the front end's `spectra` for `samples` wherever the selection changes."""
        self._raw.add(samples)
        if spectra is None:
            return
        run_start, selection = 0, self.selection
        for start in range(0, len(spectra.exponent), BLOCK_FRAMES):
            self._examine(spectra.frames(start, start + BLOCK_FRAMES))
            if self.selection != selection:
                if start:
                    yield spectra.frames(run_start, start), selection
                run_start, selection = start, self.selection
        yield spectra.frames(run_start, len(spectra.exponent)) if run_start else spectra, selection

    def health(self, in_use: tuple[int, ...], geometry: Geometry) -> Health:
        """`geometry` is the one by which directions are now given."""
        latest = list(self._recent)[-_LEVEL_BLOCKS:]
        levels_db = self._levels.dbfs(latest) if latest else [SILENT_DB] * len(self._all)
        microphones = tuple(
            Microphone(channel, self._state(index), levels_db[index], index in in_use)
            for index, channel in enumerate(self._geometry.array.channel_map)
        )
        fault = report.describe(microphones, geometry.rank == 0 < self._geometry.rank)
        if self._is_deaf:
            fault = report.ALL_ZEROS if self._zero_blocks else report.ONLY_HISS
        elif self.selection.moved:
            fault = report.MOVED
        elif self._copies:
            fault = report.COPIES
        return Health(microphones, fault, geometry.ambiguity, self._is_deaf)

    def _examine(self, block: Spectra) -> None:
        powers, loudest = self._levels.glance(block)
        self._blocks += 1
        self._recent.append(block)
        self._raw.next_block()
        if loudest < self._last_bits:
            self._examine_faint(block, loudest)
        else:
            self._faint_blocks, self._zero_blocks, self._is_deaf = 0, 0, False
        trusted = self.selection.microphones
        recheck = trusted != self._all and self._blocks % _RECHECK_BLOCKS == 0
        findings = {}
        if recheck or self._levels.are_uneven(powers, trusted):
            findings = self._level_findings(block, trusted)
        if loudest > self._may_clip:
            clipping, without_cause = self._raw.clipping(self._levels.spread_db)
            for index in clipping:
                self._clipped_at[index].append(self._blocks)
                if without_cause:
                    findings[index] = "overdriven"
        for index, finding in findings.items():
            # A fault that is there from the start must not be learnt as the room's background.
            self._states[index].strike(finding, at_once=self._blocks == 1)
            if finding in ("loud", "overdriven", "bump") and self._states[index].state == "ok":
                subdue(block, index, trusted)
        review = self._blocks % _REVIEW_BLOCKS == 0 and self._zero_blocks < _REVIEW_BLOCKS
        if review:
            self._review()
        # With a place empty, any block may be the first to show that the channels have moved.
        if findings or review or trusted != self._all:
            self._choose({index for index, finding in findings.items() if finding != "bump"})

    def _examine_faint(self, block: Spectra, loudest: float) -> None:
        """No microphone has more than the last bits."""
        zeros = loudest < _SILENT and max(self._levels.dbfs([block])) <= SILENT_DB
        self._zero_blocks = self._zero_blocks + 1 if zeros else 0
        self._faint_blocks += 1
        if self._zero_blocks >= _ZERO_BLOCKS:
            self._is_deaf = True
        elif self._faint_blocks % _HISS_BLOCKS == 0:
            self._is_deaf = self._levels.is_hiss(self._recent)

    def _level_findings(self, block: Spectra, trusted: tuple[int, ...]) -> dict[int, Finding]:
        findings = self._levels.findings(block, trusted)
        # A source at one microphone makes it loud or, in a pair, makes the other one weak.
        excusable = ("loud", "weak") if len(trusted) == 2 else ("loud",)
        for index in [each for each in trusted if findings.get(each) in excusable]:
            if self._coherence and self._coherence.shares_excess(block, index):
                findings[index] = "bump"
        return findings

    def _review(self) -> None:
        self._copies = len(self._all) > 1 and self._raw.are_copies()
        verdicts = self._coherence.verdicts(self._recent) if self._coherence else {}
        for index, each in enumerate(self._states):
            each.review(verdicts.get(index) if self._coherence else True)

    def _choose(self, suspects: set[int]) -> None:
        states = [each.state for each in self._states]
        trusted = tuple(index for index in self._all if states[index] == "ok") or self._all
        # A first finding is enough here, since moved channels turn every bearing.
        empty_places = sum(state != "ok" or i in suspects for i, state in enumerate(states))
        if empty_places and self._raw.have_moved(trusted, empty_places):
            self._moved_until = self._blocks + _MOVED_HOLD_BLOCKS
        selection = Selection(trusted, empty_places > 0 and self._blocks < self._moved_until)
        if selection != self.selection:
            self._select(selection)

    def _select(self, selection: Selection) -> None:
        self.selection = selection
        if self._coherence:
            self._coherence.trust(selection.microphones)

    def _state(self, index: int) -> State:
        if self._is_deaf:
            return "dead"
        state, clipped_at = self._states[index].state, self._clipped_at[index]
        clips = len(clipped_at) == _CLIPPED_BLOCKS
        if clips and self._blocks - clipped_at[0] < _CLIPPING_HOLD_BLOCKS:
            return "clipping"
        return state
