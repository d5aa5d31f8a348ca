"""Benchmarks, run as `python -m tools.bench CASE`.

A case is a file in cases/ with a function `run`. Its parameters are the case's arguments and
options, and what it returns is printed. The first line of the file describes it in the list.
"""

from collections.abc import Mapping
from typing import Any

Result = Mapping[str, Any]
