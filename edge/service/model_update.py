"""A new bundle takes over only once it has worked here. Until then, the last one that did stays."""

import logging
import multiprocessing
import os
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import tomli_w

from edge.inference.bundle import MANIFEST_NAME, load_bundle
from edge.inference.manifest import UNKNOWN
from edge.inference.reference import TOLERANCES, try_backend
from edge.service.service import Service
from firmware_config.atomic import write_atomically
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.settings import Settings, load_settings

log = logging.getLogger(__name__)

_LONGEST_CHECK_S = 1200  # It builds three engines.
# The settings that name a bundle's classes, and where they are kept with its copy.
_CHOICES, _CHOICES_FILE = ("classes", "thresholds"), "choices.toml"


def bundle_files(folder: Path | None) -> dict[str, bytes]:
    """Contents by name, checked against the manifest, without whatever else lies in the folder."""
    bundle = load_bundle(folder)
    if strays := [name for name in bundle.manifest.checksums if name != Path(name).name]:
        raise EdgeError(f"{bundle.folder}: {strays[0]} is outside the bundle; rerun edge-export")
    files = {name: bundle.read(name) for name in bundle.manifest.checksums}
    return files | {MANIFEST_NAME: (bundle.folder / MANIFEST_NAME).read_bytes()}


def check_bundle(settings: Settings) -> None:
    """It must open with this array and these settings, and give the outputs that export saw."""
    if settings.clips:  # They need a model that finds tracks, and this check must save none.
        settings = settings.model_copy(update={"publish_tracks": True})
    with Service(settings).open_listener() as listener:
        difference = try_backend(listener.backend, listener.bundle).difference
        if difference > TOLERANCES[listener.backend.precision]:
            raise CheckFailed(
                f"{listener.bundle.folder}: its output differs from its own reference by "
                f"{difference:.3f}; rerun edge-export"
            )


def settings_in_force(settings: Settings, state_dir: Path) -> tuple[Settings, list[str]]:
    """What to listen with, and the faults for the status.

    The bundle is a copy of the settings' own, or of the last that passed.
    """
    current = state_dir / "bundles/current"
    kept, in_force = _files_if_sound(current), settings.model_copy(update={"model": current})
    try:
        offered = bundle_files(settings.model)
        if offered != kept:
            _check_apart(settings)
    except EdgeError as error:
        if not kept:
            raise
        fault = f"The new bundle was refused, and the old one stays: {error}"
        if not _knows_the_classes(in_force):
            in_force = in_force.model_copy(update=_recalled_choices(current))
            fault += ". So do its classes and thresholds, as it lacks a class in the new ones"
        log.error("%s", fault)
        return in_force, [fault]
    try:
        if offered != kept:
            _keep(offered, current)
            log.info("The new bundle passed its check, and takes over")
        if _knows_the_classes(in_force):
            _remember_choices(settings, current)
    except OSError as error:
        log.warning("%s: %s, so no copy of the bundle is kept", current.parent, error.strerror)
        return settings, []
    return in_force, []


def _knows_the_classes(settings: Settings) -> bool:
    known = set(load_bundle(settings.model).manifest.with_labels(settings.classes or ()).classes)
    return set(settings.thresholds) <= known and set(settings.classes or ()) <= known | {UNKNOWN}


def _remember_choices(settings: Settings, folder: Path) -> None:
    choices = settings.model_dump(include={"version", *_CHOICES}, exclude_none=True)
    path, content = folder / _CHOICES_FILE, tomli_w.dumps(choices).encode()
    if not path.exists() or path.read_bytes() != content:
        write_atomically(path, content)


def _recalled_choices(folder: Path) -> dict[str, Any]:
    """The defaults, if none were kept."""
    try:
        settings = load_settings(folder / _CHOICES_FILE)
    except EdgeError:
        settings = Settings()
    return {key: getattr(settings, key) for key in _CHOICES}


def _files_if_sound(folder: Path) -> dict[str, bytes] | None:
    try:
        return bundle_files(folder)
    except EdgeError:
        return None


def _check_apart(settings: Settings) -> None:
    """In a process of its own, since a bad graph can crash or hang a back end."""
    check = multiprocessing.get_context("fork").Process(target=_check_and_exit, args=[settings])
    check.start()
    check.join(_LONGEST_CHECK_S)
    check.kill()
    check.join()
    if check.exitcode:
        raise CheckFailed(f"{settings.model}: its check ended with status {check.exitcode}")


def _check_and_exit(settings: Settings) -> None:
    try:
        check_bundle(settings)
    except EdgeError as error:
        log.error("%s", error)
        sys.exit(1)


def _keep(files: dict[str, bytes], current: Path) -> None:
    current.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(dir=current.parent))
    try:
        for name, content in files.items():
            write_atomically(folder / name, content)
        link = folder / current.name
        link.symlink_to(folder.name)
        link.replace(current)
        os.sync()  # The switch reaches the disk before the old copy leaves it.
    finally:
        for each in set(current.parent.iterdir()) - {current}:
            if each.name != current.resolve().name:
                shutil.rmtree(each)
