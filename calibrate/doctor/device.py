"""What delivery rests on: the broker, the clock, the disk and the place."""

import os
import shutil
import tempfile
from datetime import datetime, timezone
from pathlib import Path

from calibrate.doctor.report import Verdict
from edge.publish.broker import load_broker
from edge.publish.connection import connect
from edge.service.clock import is_synchronised
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings, with_own_place

_ENGINES_MB = 50.0


def check_broker(settings: Settings) -> Verdict:
    """It logs in under a name of its own and publishes nothing, so a running device is left be."""
    if not settings.mqtt:
        return Verdict("skipped", "none is configured")
    broker = load_broker(settings)
    connect(broker).close()
    return Verdict("ok", f"{broker} lets us in")


def check_clock() -> Verdict:
    now = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC")
    if synchronised := is_synchronised():
        return Verdict("ok", f"{now}, synchronised")
    doubt = "not synchronised" if synchronised is False else "and the kernel will not vouch for it"
    fix = "run `sudo timedatectl set-ntp true`, and let the device reach a time server"
    return Verdict("warning", f"{now}, {doubt}, so events may carry a wrong time", fix)


def check_disk(settings: Settings) -> Verdict:
    folder = settings.state_folder.absolute()
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
    except OSError as error:
        raise EdgeError(
            f"{folder}: cannot be written ({error.strerror}); make room, run as the user who owns "
            "it, or set state_dir to another folder"
        ) from error
    free_mb = shutil.disk_usage(nearest).free / 1e6
    needed_mb = _ENGINES_MB + (settings.outbox_mb if settings.mqtt else 0)
    finding = f"{folder} has {free_mb:,.0f} MB free"
    if free_mb < needed_mb:
        finding += f", and engines and the outbox may take {needed_mb:,.0f}"
        return Verdict("warning", finding, "make room, or lower outbox_mb")
    return Verdict("ok", finding)


def check_place(settings: Settings, path: Path) -> Verdict:
    placed, faults = with_own_place(settings, path)
    if faults:
        return Verdict.of("failed", faults[0])
    keys = ("latitude", "longitude", "heading_deg")
    return Verdict("ok", ", ".join(f"{key} {getattr(placed, key)}" for key in keys))
