"""Listen to several recordings in turn, as one run."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from edge.recordings.find import text_of
from edge.service.service import Service
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)


def listen_to_each(
    paths: Sequence[Path], service: Service, finished: Callable[[], None]
) -> list[Path]:
    """Call `finished` after each recording that could be read, and return the others."""
    unread = []
    for number, path in enumerate(paths, 1):
        try:
            service.listen(str(path), file=text_of(path))
        except EdgeError as error:
            if not str(error).startswith(f"{path}: "):
                raise  # The model or the broker would fail the next recording too.
            log.warning("Skipped %s", error)
            unread.append(path)
        else:
            finished()
        if service.stopped():
            log.warning("Stopped in recording %d of %d, %s", number, len(paths), path)
            break
    return unread
