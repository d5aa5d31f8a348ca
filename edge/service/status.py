"""How listening is going. The capture thread takes notes, and any thread may read them."""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from datetime import datetime, timezone
from functools import cache, lru_cache
from importlib.metadata import version
from statistics import median
from typing import Any

from edge.audio.source import Chunk, Source
from edge.events.compass import mirror_axis_deg
from edge.health import Health
from edge.inference.manifest import ModelDescription
from edge.pipeline.listener import Listener
from edge.service.clock import is_synchronised
from firmware_config.array import Array
from firmware_config.geometry import Geometry
from firmware_config.settings import Settings

log = logging.getLogger(__name__)

_HEALTH_S = 0.5  # Shorter finds a fault sooner, for more CPU.
_LATENCIES_KEPT = 256
_BEHIND_S, _STUCK_S = 0.15, 3.0


class Status:
    def __init__(
        self, settings: Settings, model: ModelDescription, faults: Sequence[str] = ()
    ) -> None:
        """`faults` hold for the whole run."""
        self._settings, self._faults = settings, faults
        self._pipeline: tuple[Source, Listener] | None = None
        self._health: Health | None = None
        self._latencies_s: deque[float] = deque(maxlen=_LATENCIES_KEPT)
        self._heard_at = 0.0
        self._lost_samples = self._unchecked_samples = self._check_after_samples = 0
        self._model, self.classes = model.model, model.with_labels(settings.classes or ()).classes
        self.card_fault: str | None = None  # Until there is a source to ask.

    def opened(self, source: Source, listener: Listener) -> None:
        self._heard_at = time.monotonic()
        self._pipeline, self._health = (source, listener), None
        self._check_after_samples = round(source.rate_hz * _HEALTH_S)

    def ended(self) -> None:
        self._check_health()
        self._heard_at = math.inf  # No chunk is due any more, however long delivery takes.

    def heard(self, chunk: Chunk) -> bool:
        """Returns whether to look at the `condition` again: at a break, or a check of health."""
        samples, lost, end_utc_s, _ = chunk
        self._heard_at = time.monotonic()
        if end_utc_s:
            self._latencies_s.append(time.time() - end_utc_s)
        self._lost_samples += lost
        self._unchecked_samples += len(samples)
        if self._unchecked_samples >= self._check_after_samples and self._pipeline:
            _, listener = self._pipeline
            if not listener.is_dozing:
                self._check_health()
                return True
        return bool(lost) or not len(samples)

    def _check_health(self) -> None:
        if not self._pipeline:
            return
        source, listener = self._pipeline
        before = self._health and self._health.fault
        self._health, self._unchecked_samples = listener.health(), 0
        if self._health.fault != before:
            log.warning(
                "%s: %s", source.name, self._health.fault or "the microphones are well again"
            )

    def is_behind(self) -> bool:
        """Whether live audio is piling up in the card's buffer."""
        if not (self._pipeline and self._latencies_s) or self._pipeline[0].fault:
            return False
        since_s = time.monotonic() - self._heard_at
        # After a second with no chunk, capture has ended or is stuck, and giving way is no help.
        return since_s < 1 and self._latencies_s[-1] + since_s > _BEHIND_S

    def condition(self, *other_faults: str) -> tuple[str, list[str]]:
        """The state, and a sentence for each thing that is wrong."""
        other_faults = (*self._faults, *other_faults)
        if deafness := self._deafness():
            return "no_audio", [deafness, *other_faults]
        health = self._health
        faults = [health.fault, *other_faults] if health and health.fault else [*other_faults]
        return "degraded" if faults else "listening", faults

    def report(self, *other_faults: str) -> dict[str, Any]:
        """The fields whose change is news. docs/messages.md describes them."""
        source, listener = self._pipeline or (None, None)
        state, faults = self.condition(*other_faults)
        return {
            "state": state,
            "faults": faults,
            "clock_synchronised": is_synchronised(),
            "backend": listener and listener.backend.name,
            "ambiguity": self._health and self._health.ambiguity,
            "overruns": source.overruns if source else 0,
        }

    def details(self) -> dict[str, Any]:
        """The other fields, which are needed only when the status is sent."""
        source, listener = self._pipeline or (None, None)
        health, latencies_s = self._health, list(self._latencies_s)
        return {
            "time": datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "version": _version(),
            "model": self._model,
            "classes": self.classes,
            **self._settings.model_dump(include={"heading_deg", "latitude", "longitude"}),
            "precision": listener and listener.backend.precision,
            "array": listener and listener.array.name,
            "mirror_axis_deg": _mirror_axis_deg(listener.array, _in_use(health))
            if listener
            else None,
            "microphones": [
                vars(each) | {"level_db": round(each.level_db, 1)}
                for each in (health.microphones if health else ())
            ],
            "lost_s": round(self._lost_samples / source.rate_hz, 3) if source else 0,
            "latency_ms": {
                "median": round(median(latencies_s) * 1000, 1),
                "worst": round(max(latencies_s) * 1000, 1),
            }
            if latencies_s
            else None,
        }

    def _deafness(self) -> str | None:
        if not self._pipeline:
            return self.card_fault
        source, _ = self._pipeline
        if source.live and time.monotonic() - self._heard_at > _STUCK_S:
            return f"{source.name}: a read, or the work on it, does not return"
        return source.fault or (
            self._health.fault if self._health and self._health.is_deaf else None
        )


@cache
def _version() -> str:
    return version("edge-seld")


def _in_use(health: Health | None) -> tuple[int, ...]:
    return tuple(n for n, each in enumerate(health.microphones if health else ()) if each.in_use)


@lru_cache(maxsize=1)
def _mirror_axis_deg(array: Array, in_use: tuple[int, ...]) -> float | None:
    return mirror_axis_deg(Geometry(array).part(in_use) if in_use else Geometry(array))
