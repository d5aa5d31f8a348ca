"""edge-provision."""

import logging
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, Option

from edge.commands import options
from edge.commands.command_line import print_result, run_command
from edge.publish.broker import PASSWORD_VARIABLE, load_broker
from edge.service.model_update import bundle_files, check_bundle
from edge.view.address import parse_address
from firmware_config.errors import EdgeError
from firmware_config.provision.device_files import device_files
from firmware_config.provision.layout import JETPACKS
from firmware_config.provision.package import build_package
from firmware_config.settings import Settings, load_settings

log = logging.getLogger(__name__)

_ALWAYS_THERE = ("127.0.0.1", "localhost", "::1", "0.0.0.0", "::")
_FIRST_OPEN_PORT = 1024


def provision(
    config: Annotated[Path, Argument(help="The device's settings: a device.toml.")],
    out: Annotated[Path, Option(help="The folder to write the package to.")],
    jetpack: Annotated[int, Option(metavar="6|7", help="The device's JetPack.")] = 6,
    as_json: options.JsonOption = False,
) -> None:
    """Build a Debian package that installs on a Jetson, or into its image, with no network."""
    if jetpack not in JETPACKS:
        raise EdgeError(f"--jetpack: there is no package for JetPack {jetpack}; use 6 or 7")
    settings = load_settings(config)
    # What would stop the service is far easier to mend here than in the field.
    if settings.mqtt:
        _check_broker(settings, config)
    if settings.view is not None:
        _check_view(settings.view, config)
    files, bundle = device_files(settings, config), bundle_files(settings.model)
    log.info("Checking the bundle on this computer")
    check_bundle(settings.model_copy(update={"backend": "onnxruntime"}))
    package = build_package(files, bundle, JETPACKS[jetpack], out)
    stem = settings.name if "name" in settings.model_fields_set else "<host name>"
    result = {
        "package": str(package),
        "size_mb": round(package.stat().st_size / 1e6),
        "jetpack": jetpack,
        "device_name": f"{stem}-<serial number>",
    }
    print_result(result, as_json)


def _check_broker(settings: Settings, config: Path) -> None:
    password = load_broker(settings).password
    in_settings = settings.mqtt_password_file or urlsplit(settings.mqtt or "").password
    if password and not in_settings:
        raise EdgeError(
            f"{config}: {PASSWORD_VARIABLE} does not reach the device; set mqtt_password_file"
        )


def _check_view(view: int | str, config: Path) -> None:
    """A view that cannot open stops the service, so it must need neither root nor a network."""
    host, port = parse_address(view)
    if host not in _ALWAYS_THERE or 0 < port < _FIRST_OPEN_PORT:
        raise EdgeError(
            f"{config}: view: the service cannot count on port {port} of {host}; "
            f'write PORT or "0.0.0.0:PORT", with a port from {_FIRST_OPEN_PORT}'
        )


def main() -> None:
    run_command(provision)
