import ast
import sys
from functools import wraps
from importlib import import_module
from pathlib import Path

from edge.commands.command_line import print_result, run_command

_CASES = {
    path.stem.replace("_", "-"): path
    for path in sorted(Path(__file__).with_name("cases").glob("[!_]*.py"))
}


def _usage() -> str:
    """The files are read and not imported, because some need libraries that others do not."""
    lines = ["Usage: python -m tools.bench CASE [ARGUMENTS | --help]", ""]
    for name, path in _CASES.items():
        summary = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        lines.append(f"  {name:<18} {summary.splitlines()[0]}")
    return "\n".join(lines)


def main() -> None:
    name = sys.argv.pop(1) if sys.argv[1:] else "--help"
    if name == "--help":
        print(_usage())
    elif name in _CASES:
        run = import_module(f"tools.bench.cases.{_CASES[name].stem}").run
        run_command(wraps(run)(lambda **options: print_result(run(**options))))
    else:
        print(f"error: {name}: no such case\n{_usage()}", file=sys.stderr)
        sys.exit(2)


main()
