"""Power, temperature and GPU load from a Jetson's tegrastats."""

import re
import shutil
import subprocess
import threading
from collections import defaultdict
from statistics import mean

_INTERVAL_MS = 200  # Shorter catches briefer peaks, and adds its own load.
_READINGS = {
    "power_mw": re.compile(r"\b([A-Z][A-Z0-9_]+) (\d+)(?:mW)?/\d+(?:mW)?(?=[\s/]|$)"),
    "temperature_c": re.compile(r"\b(\w+)@(-?\d+(?:\.\d+)?)C\b"),
    "load_percent": re.compile(r"\b(GR3D)_FREQ (\d+)%"),
}
_NO_READING = -256


def parse_line(line: str) -> dict[str, dict[str, float]]:
    return {
        kind: {
            name.lower(): float(value)
            for name, value in pattern.findall(line)
            if float(value) != _NO_READING
        }
        for kind, pattern in _READINGS.items()
    }


class Tegrastats:
    """Samples while it is open. Where there is no tegrastats, the summary is None."""

    def __enter__(self) -> "Tegrastats":
        self._lines: list[str] = []
        self._process = None
        if program := shutil.which("tegrastats"):
            command = [program, "--interval", str(_INTERVAL_MS)]
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            self._reader = threading.Thread(target=self._lines.extend, args=[self._process.stdout])
            self._reader.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._process:
            with self._process:
                self._process.terminate()
                self._reader.join()

    def summary(self) -> dict[str, dict[str, dict[str, float]]] | None:
        series: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for line in self._lines:
            for kind, readings in parse_line(line).items():
                for name, value in readings.items():
                    series[kind][name].append(value)
        return {
            kind: {name: {"mean": round(mean(v), 1), "most": max(v)} for name, v in named.items()}
            for kind, named in series.items()
        } or None
