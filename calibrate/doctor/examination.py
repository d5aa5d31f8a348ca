"""Run every check. One that fails stops only those that rest on it."""

from calibrate.doctor.capture import Recording, check_cards, check_source
from calibrate.doctor.device import check_broker, check_clock, check_disk
from calibrate.doctor.microphones import check_microphones, measure_channels
from calibrate.doctor.model import check_backend, check_model
from calibrate.doctor.positions import check_positions
from calibrate.doctor.report import Report, Verdict
from edge import Listener
from edge.frontend.settings import FrontEndSettings
from edge.service.service import Service
from firmware_config.array import Array
from firmware_config.array_file import load_array
from firmware_config.geometry import Geometry
from firmware_config.settings import ALSA_PREFIX, Settings

_SHAPES = ("which tells no direction", "in a line", "in a plane", "in a solid shape")


def examine(settings: Settings, duration_s: float | None) -> Report:
    report, array = Report(), None
    if array_name := settings.array:
        array = report.obtain("array", lambda: _check_array(array_name))
    else:
        report.skip("array", "none is named; give --array")
    bundle = report.obtain("model", lambda: check_model(settings))
    if bundle:
        report.check("backend", lambda: check_backend(settings, bundle))
    else:
        report.skip("backend", "it needs the model")
    front_end = bundle.manifest.front_end if bundle else FrontEndSettings()
    recording = _record(report, settings.source, array, front_end, duration_s)

    listener = None
    if array and bundle and "backend" not in report.failures():
        listener = report.obtain("agreement", lambda: _check_agreement(settings, array, recording))
    else:
        report.skip("agreement", "it needs the array, the model and the back end")
    if listener and recording:
        report.check("microphones", lambda: check_microphones(listener, recording, report.channels))
    else:
        report.skip("microphones", "it needs a source, an array and a model that agree")
    if listener and recording and array and "microphones" not in report.failures():
        report.check("positions", lambda: check_positions(array, recording))
    else:
        report.skip("positions", "it needs microphones that are well")
    if listener:
        listener.close()
    report.check("broker", lambda: check_broker(settings))
    report.check("clock", check_clock)
    report.check("disk", lambda: check_disk(settings))
    return report


def _check_array(name: str) -> tuple[Verdict, Array]:
    array = load_array(name)
    count = f"{array.microphones} microphone{'s' * (array.microphones != 1)}"
    shape = array.ambisonics or f"{count} {_SHAPES[Geometry(array).rank]}"
    return Verdict("ok", f"{array.name}: {shape}, on channels {list(array.channel_map)}"), array


def _record(
    report: Report,
    source: str | None,
    array: Array | None,
    front_end: FrontEndSettings,
    duration_s: float | None,
) -> Recording | None:
    recording = None
    if source:
        recording = report.obtain(
            "source", lambda: check_source(source, array, front_end, duration_s)
        )
    else:
        report.skip("source", "none is named; give SOURCE")
    if recording:
        report.channels = measure_channels(recording)
        if mixer := recording.mixer:
            report.check("mixer", lambda: mixer)
    elif not source or source.startswith(ALSA_PREFIX):
        report.check("cards", lambda: check_cards(front_end))
    return recording


def _check_agreement(
    settings: Settings, array: Array, recording: Recording | None
) -> tuple[Verdict, Listener]:
    """By opening the pipeline as edge-run does."""
    if not recording:
        listener = Service(settings).open_listener()
        return Verdict("ok", "array, model and settings agree"), listener
    array.check_stream(recording.samples.shape[1], str(settings.source))
    listener = Service(settings).open_listener(recording.rate_hz)
    return Verdict("ok", "stream, array, model and settings agree"), listener
