"""What the checks found, for a program or a person."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from firmware_config.errors import EdgeError

Result = Literal["ok", "warning", "failed", "skipped"]
_Value = TypeVar("_Value")
_GENERAL_FIX = "correct that file or setting, and run edge-doctor again"
_COLOURS: dict[Result, str] = {
    "ok": "green",
    "warning": "yellow",
    "failed": "red",
    "skipped": "dim",
}


class Verdict(NamedTuple):
    result: Result
    finding: str
    fix: str | None = None

    @classmethod
    def of(cls, result: Result, message: str) -> "Verdict":
        """From a message of the usual form, "cause; fix"."""
        finding, _, fix = message.rpartition("; ")
        return cls(result, finding, fix) if finding else cls(result, message, _GENERAL_FIX)


@dataclass
class Channel:
    channel: int
    level_db: float
    peak_db: float
    looks_like: str
    microphone: int | None = None  # Its place in the array.
    state: str | None = None


@dataclass
class Report:
    checks: dict[str, Verdict] = field(default_factory=dict)
    channels: list[Channel] = field(default_factory=list)

    def check(self, name: str, examine: Callable[[], Verdict]) -> None:
        self.obtain(name, lambda: (examine(), None))

    def obtain(self, name: str, examine: Callable[[], tuple[Verdict, _Value]]) -> _Value | None:
        """A check that also gives what later ones need, unless it raises a fault."""
        try:
            self.checks[name], value = examine()
        except (EdgeError, OSError) as error:
            self.checks[name] = Verdict.of("failed", str(error))
            return None
        return value

    def skip(self, name: str, reason: str) -> None:
        self.checks[name] = Verdict("skipped", reason)

    def failures(self) -> list[str]:
        return [name for name, verdict in self.checks.items() if verdict.result == "failed"]

    def as_json(self) -> dict[str, Any]:
        return {
            "ok": not self.failures(),
            "checks": {name: verdict._asdict() for name, verdict in self.checks.items()},
            "channels": [asdict(each) for each in self.channels],
        }

    def print_tables(self) -> None:
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        console = Console(markup=False, emoji=False, highlight=False)
        checks = Table("check", "result", Column("finding", overflow="fold"), box=None)
        for name, (result, finding, fix) in self.checks.items():
            checks.add_row(name, Text(result, _COLOURS[result]), finding)
            if fix:
                checks.add_row("", "", Text(f"Fix: {fix}", "bold"))
        console.print(checks)
        if self.channels:
            numbers = (Column(each, justify="right") for each in ("channel", "dBFS", "peak"))
            channels = Table(*numbers, "looks like", "microphone", "state", box=None)
            for each in self.channels:
                channels.add_row(*("" if v is None else str(v) for v in asdict(each).values()))
            console.line()
            console.print(channels)
