"""Run edge-run with its view on."""

from contextlib import contextmanager

from tests.support.commands import start


@contextmanager
def viewing(*arguments, port=0, env=None):
    """Yields the process and the page's address."""
    with start("edge-run", *arguments, "--view", port, env=env) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Live view: "), line + process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.kill()
