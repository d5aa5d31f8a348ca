"""edge-calibrate."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from typer import Option

from calibrate.channels import WIDEST_M
from calibrate.phone_sound import BURSTS, write_phone_sound
from edge.commands import options
from edge.commands.command_line import print_result, run_command
from edge.pipeline.blas import OneBlasThread
from edge.recordings.figure_file import check_plot, save_figure
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.atomic import check_writable, write_atomically
from firmware_config.errors import EdgeError, needs_extra
from firmware_config.geometry import SPEED_OF_SOUND_M_S
from firmware_config.settings import Place
from firmware_config.toml_file import read_toml

_TEMPERATURES_C = -40, 60
_SPACINGS_M = 0.002, WIDEST_M


def calibrate(
    source: options.SourceArgument = None,
    out: Annotated[Path | None, Option(help="The array file, or the place file, to write.")] = None,
    array: Annotated[str | None, Option(help="A known array, to check and correct.")] = None,
    temperature: Annotated[
        float | None, Option(metavar="C", help="The air's. 20 by default.")
    ] = None,
    spacing: Annotated[
        str | None, Option(metavar="I,J,METRES", help="The measured distance between two channels.")
    ] = None,
    write_sound: Annotated[
        Path | None, Option(metavar="WAV", help="Write the test sound for a phone, and stop.")
    ] = None,
    bearing: Annotated[
        float | None,
        Option(metavar="DEG", help="Find the heading, from one burst at this true bearing."),
    ] = None,
    burst_at: Annotated[
        str | None,
        Option(metavar="LAT,LON", help="Find the heading, from one burst at this place."),
    ] = None,
    device_at: Annotated[
        str | None, Option(metavar="LAT,LON", help="The array's own place.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Measure an array from bursts of noise or claps: from the front, the left and above, then
    from nine or more other directions. With --array, the first three do. Or find the compass
    heading of a known array, from one burst.
    """
    if write_sound and not (source or out):
        length_s = write_phone_sound(write_sound)
        print_result({"sound": str(write_sound), "bursts": BURSTS, "length_s": length_s}, as_json)
        return
    if bearing is not None or burst_at or device_at:
        if write_sound or spacing or not (source and array):
            raise EdgeError(
                "for a heading, give SOURCE and --array, and no --spacing or --write-sound"
            )
        speed_m_s = _speed_of_sound(temperature)
        print_result(_heading(source, array, out, speed_m_s, bearing, burst_at, device_at), as_json)
        return
    if write_sound or not (source and out):
        raise EdgeError("give SOURCE and --out FILE, or else only --write-sound WAV")
    _check_out(out, source)
    if array and spacing:
        raise EdgeError("--array already gives the size; leave out --spacing")
    speed_m_s, ends = _speed_of_sound(temperature), _spacing(spacing) if spacing else None
    known = _known(array) if array else None
    with needs_extra("calibrate"):
        from calibrate.known import check_known
        from calibrate.measure import measure
        from calibrate.recording import read_recording
        from calibrate.shape import Spacing

    picture = out.with_name(f"{out.name}.png")
    check_plot(picture)
    with OneBlasThread():
        samples = read_recording(source, known)
        try:
            if known:
                result = check_known(samples, known, speed_m_s)
            else:
                result = measure(samples, speed_m_s, ends and Spacing(*ends))
        except EdgeError as error:
            raise type(error)(f"{source}: {error}") from error
    from calibrate.picture import draw  # Slow to import, so a refusal does not wait for it.

    report = {"file": str(out), "picture": str(picture)} | result.report()
    write_atomically(out, result.file_text().encode())
    save_figure(draw(result), picture)
    print_result(report, as_json)


def _heading(
    source: str,
    array: str,
    out: Path | None,
    speed_m_s: float,
    bearing_deg: float | None,
    burst_at: str | None,
    device_at: str | None,
) -> dict[str, Any]:
    from calibrate.heading import bearing_between, find_heading

    device, notes = _coordinates("--device-at", device_at) if device_at else None, []
    if burst_at and device and bearing_deg is None:
        bearing_deg, note = bearing_between(device, _coordinates("--burst-at", burst_at))
        notes.append(note)
    elif burst_at or bearing_deg is None:
        raise EdgeError("for a heading, give either --bearing, or both --burst-at and --device-at")
    if not -180 <= bearing_deg <= 360:
        raise EdgeError("--bearing is in degrees clockwise from true north, from 0 to 360")
    place = {"latitude": device[0], "longitude": device[1]} if device else {}
    if out:
        _check_out(out, source)
        place = _earlier_place(out) | place
    report = find_heading(source, load_array(array), bearing_deg % 360, speed_m_s)
    report["notes"] += notes
    if not out:
        return place | report
    keys = {"version": 1} | place | {"heading_deg": report["heading_deg"]}
    write_atomically(out, tomli_w.dumps(keys).encode())
    return {"file": str(out)} | place | report


def _earlier_place(out: Path) -> dict[str, float]:
    """A place file keeps its coordinates. Any other file, such as the array's, is not replaced."""
    if not out.exists():
        return {}
    try:
        return read_toml(out, Place).model_dump(
            include={"latitude", "longitude"}, exclude_none=True
        )
    except EdgeError as error:
        raise EdgeError(f"{out}: is not a place file; give --out a name like place.toml") from error


def _coordinates(option: str, text: str) -> tuple[float, float]:
    with suppress(ValueError):
        latitude, longitude = map(float, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return latitude, longitude
    raise EdgeError(
        f"{option} {text}: give latitude and longitude in decimal degrees, north and east "
        "positive, such as 60.00061,10.00183"
    )


def _check_out(out: Path, source: str) -> None:
    """Refuse now, and not after the installer has walked round the array."""
    if out.is_dir() or out.resolve() == Path(source).resolve():
        raise EdgeError(f"{out}: is a folder or the recording; give --out a name like array.toml")
    check_writable(out)


def _speed_of_sound(temperature_c: float | None) -> float:
    if temperature_c is None:
        return SPEED_OF_SOUND_M_S
    if not _TEMPERATURES_C[0] <= temperature_c <= _TEMPERATURES_C[1]:
        raise EdgeError(
            "--temperature is in degrees Celsius, from {} to {}".format(*_TEMPERATURES_C)
        )
    return 331.3 * math.sqrt(1 + temperature_c / 273.15)


def _spacing(text: str) -> tuple[int, int, float]:
    """Two channels, and the millimetres between them."""
    try:
        first, second, metres = text.split(",")
        if int(first) != int(second) and _SPACINGS_M[0] <= float(metres) <= _SPACINGS_M[1]:
            return int(first), int(second), 1000 * float(metres)
    except ValueError:
        pass
    raise EdgeError(
        f"--spacing {text}: give two different channels and their distance in metres, up to "
        f"{_SPACINGS_M[1]}; for 64 mm between channels 1 and 3, write 1,3,0.064"
    )


def _known(name: str) -> Array:
    known = load_array(name)
    if len(known.positions_m) < 2:
        raise EdgeError(
            f"{name}: has no spaced microphones to check; use it with edge-run as it is"
        )
    return known


def main() -> None:
    run_command(calibrate)
