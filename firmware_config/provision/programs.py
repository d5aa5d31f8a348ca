"""Run another program, and keep its output for when it fails."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from firmware_config.errors import EdgeError

_LAST_LINES = 8


def run_program(arguments: Sequence[str | Path], failure: str, **options: Any) -> str:
    result = subprocess.run(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if result.returncode:
        raise EdgeError("\n  ".join([failure, *result.stdout.splitlines()[-_LAST_LINES:]]))
    return result.stdout
