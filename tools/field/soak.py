"""What the two long runs report: memory, and how true the times stay."""

from statistics import median
from typing import Any

from edge.events.message import Message
from tests.support.broker import without_repeats
from tools.bench.scoring import Truth, by_event, hits
from tools.field.rig import Rig


def pair_up(truths: list[Truth], messages: list[Message]) -> list[tuple[Truth, list[Message]]]:
    """A few minutes at a time, since pairing all with all would take long."""
    events, pairs = by_event(messages), []
    for start in range(0, len(truths), 50):
        some = truths[start : start + 50]
        first_s, last_s = some[0]["onset"] - 1, some[-1]["offset"] + 1
        pairs += hits(some, [each for each in events if first_s < each[0]["onset"] < last_s])
    return pairs


def first_and_last_tenth(errors_s: list[float]) -> dict[str, float]:
    """Medians, in milliseconds."""
    tenth = max(1, len(errors_s) // 10)
    parts = {"first_tenth": errors_s[:tenth], "last_tenth": errors_s[-tenth:]}
    return {name: round(median(part) * 1000, 1) for name, part in parts.items()}


def soak_report(rig: Rig, memory_mb: list[float], written_bytes: int) -> dict[str, Any]:
    """The first tenth of the memory readings is the warm-up."""
    settled = memory_mb[len(memory_mb) // 10 :]
    return {
        "printed": len(rig.printed),
        "all_delivered_in_order": without_repeats(rig.events) == rig.printed,
        "memory_mb": {"first": memory_mb[0], "least": min(settled), "most": max(settled)},
        "written_bytes_per_message": round(written_bytes / len(rig.printed)),
    }
