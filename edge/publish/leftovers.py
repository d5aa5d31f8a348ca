"""Send what other runs left in the state folder: under an earlier name, or beside this run."""

import logging
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from edge.publish.broker import Broker
from edge.publish.connection import PATIENCE_S, BrokerFault, connect
from edge.publish.outbox import STORAGE_ERRORS, Outbox
from edge.publish.outbox_folder import OutboxFolder
from edge.publish.sender import Sender
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

_PAUSE_S = 10.0  # Devices that share a folder start together. Each claims its own outbox first.


def send_leftovers(folder: OutboxFolder, broker: Broker, ending: threading.Event) -> None:
    """Keeps trying while the broker is away, and for the last time when the run is `ending`."""
    paths = folder.others()
    while paths:
        ending.wait(_PAUSE_S)
        last_try = ending.is_set()
        paths = [path for path in paths if not _is_dealt_with(folder, path, broker)]
        if last_try:
            return


def _is_dealt_with(folder: OutboxFolder, path: Path, broker: Broker) -> bool:
    try:
        with suppress(BlockingIOError), folder.leftovers(path) as outbox:
            if outbox:
                _drain(outbox, broker)
    except BrokerFault:
        return False
    except (EdgeError, *STORAGE_ERRORS) as error:
        log.warning("%s: left as it is (%s)", path, error)
    return True


def _drain(outbox: Outbox, broker: Broker) -> None:
    """On a connection of its own, so that a refused topic holds up nothing else."""
    sender = Sender(outbox.device, lambda most: (outbox, outbox.take(most)), outbox.add)
    with closing(connect(broker)) as connection:
        log.info("%s: sending %d messages left by %s", broker, outbox.depth, outbox.device)
        sender.step(connection)
        while outbox.depth and not sender.fault:
            depth, deadline = outbox.depth, time.monotonic() + PATIENCE_S
            while outbox.depth == depth and not sender.fault:
                if not connection.exchange(1.0) or time.monotonic() > deadline:
                    raise BrokerFault(f"{broker}: stopped answering")
                sender.step(connection)
            outbox.tend()
