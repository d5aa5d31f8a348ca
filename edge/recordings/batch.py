"""Listen to several recordings in turn, as one run."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import cast

from edge.events.message import Message
from edge.recordings.find import text_of
from edge.service.service import Service
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)


def listen_to_each(
    paths: Sequence[Path], service: Service, finished: Callable[[], None]
) -> list[Path]:
    """Call `finished` after each recording that could be read, and return the others."""
    unread, numbers = [], count()

    def amend(path: Path, message: Message) -> Message:
        return cast(Message, message | {"seq": next(numbers), "file": text_of(path)})

    for number, path in enumerate(paths, 1):
        try:
            service.listen(str(path), amend=partial(amend, path))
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
