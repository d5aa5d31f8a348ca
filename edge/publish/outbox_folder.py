"""The outboxes in a state folder. Each belongs to one device name, and to one process at a time."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path

from edge.publish.outbox import STORAGE_ERRORS, Outbox
from edge.publish.salvage import is_damage, mend
from edge.publish.topics import plain_name
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)


class OutboxFolder:
    """Messages go to the broker that they were meant for, under the name that they were heard by.

    Only a live device takes its own along to a new broker. A trial on a file never does.
    """

    def __init__(
        self, path: Path, quota_bytes: float, device: str, broker: str, live: bool
    ) -> None:
        self.path, self._quota_bytes = path, quota_bytes
        self._device, self._broker, self._live = device, broker, live
        self._claimed: Path | None = None
        self.name_in_use = False  # By another process.
        self.damage: Exception | None = None  # Found since the last claim.
        self.repairs = 0

    @contextmanager
    def claim(self) -> Iterator[Outbox]:
        """The first of this name's outboxes that is free, and holds nothing for another broker."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        for number in count(1):
            path = self.path / f"{plain_name(self._device)}.{number}.sqlite3"
            with ExitStack() as stack:
                try:
                    stack.enter_context(_locked(path))
                    outbox = stack.enter_context(closing(self._open_or_mend(path)))
                except BlockingIOError:
                    self.name_in_use = True
                    continue
                except EdgeError as error:
                    log.warning("%s: left as it is (%s)", path, error)
                    continue
                if outbox.depth and not self._may_send(outbox):
                    continue
                if outbox.depth:
                    log.info(
                        "%s: %d messages wait; sending to %s", path, outbox.depth, self._broker
                    )
                outbox.device, outbox.broker, self._claimed = self._device, self._broker, path
                yield outbox
                return

    def others(self) -> list[Path]:
        return sorted(set(self.path.glob("*.sqlite3")) - {self._claimed})

    @contextmanager
    def leftovers(self, path: Path) -> Iterator[Outbox | None]:
        """That outbox, if it holds messages that this run may send. Raises if it is in use."""
        with _locked(path), closing(Outbox(path, self._quota_bytes)) as outbox:
            if outbox.depth and not self._may_send(outbox):
                log.warning(
                    "%s: %d messages wait for a run that publishes to %s",
                    *(path, outbox.depth, outbox.broker),
                )
            yield outbox if outbox.depth and self._may_send(outbox) else None

    def _may_send(self, outbox: Outbox) -> bool:
        return outbox.broker == self._broker or (self._live and outbox.device == self._device)

    def _open_or_mend(self, path: Path) -> Outbox:
        damage = self.damage if path == self._claimed else None
        if not damage:
            try:
                return Outbox(path, self._quota_bytes)
            except STORAGE_ERRORS as error:
                if not is_damage(error):
                    raise
                damage = error
        saved, lost = mend(path, self._quota_bytes, self._device, self._broker)
        log.warning("%s: damaged (%s); saved %d messages, and lost %d", path, damage, saved, lost)
        self.damage, self.repairs = None, self.repairs + 1
        return Outbox(path, self._quota_bytes)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.with_suffix(".lock").open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
