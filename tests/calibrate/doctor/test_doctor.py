import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from calibrate.doctor import device
from calibrate.doctor.examination import examine
from edge.inference.bundle import STARTER
from firmware_config.settings import Settings
from tests.support.commands import assert_refused, command_line, run
from tests.support.health import RATE_HZ, noise, usb_stream


def checks(tmp_path, stream=None, array="respeaker-usb", **settings):
    if stream is not None:
        soundfile.write(tmp_path / "stream.wav", stream, RATE_HZ, "FLOAT")
    source = str(tmp_path / "stream.wav")
    report = examine(Settings(source=source, array=array, **settings), None)
    assert all(each.fix for each in report.checks.values() if each.result in ("failed", "warning"))
    return report


def run_main(prelude, *arguments, env=None):
    program = f"{prelude}\nfrom calibrate.doctor.command import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    assert "Traceback" not in result.stderr
    return result.returncode, json.loads(result.stdout)


def test_a_sound_set_up_passes_on_the_base_install(card, broker, tmp_path):
    broker.start()
    published = broker.subscribe("#")
    config = tmp_path / "device.toml"
    config.write_text(f'source = "alsa:mic"\narray = "respeaker-usb"\nmqtt = "{broker.url}"')
    stream = usb_stream()[12000:]
    prelude = "import sys; sys.modules.update(dict.fromkeys(['scipy', 'torch', 'matplotlib']))"
    status, report = run_main(prelude, "--config", config, "--duration", 1.5, env=card(stream))
    assert (status, report["ok"], published) == (0, True, [])
    found = report["checks"]
    assert {name for name in found if found[name]["result"] != "ok"} <= {"clock"}
    assert "6 channels at 16000 Hz in S16_LE" in found["source"]["finding"]
    assert [each["microphone"] for each in report["channels"]] == [None, 0, 1, 2, 3, None]
    level_db = 20 * np.log10(stream[:24000, 1].std())
    assert report["channels"][1]["level_db"] == pytest.approx(level_db, abs=0.3)
    assert report["channels"][5]["looks_like"] == "silent"


def test_a_card_with_the_wrong_firmware_fails_and_its_levels_are_still_shown(card):
    env = card(usb_stream()[:, :1], 48000, "S24_3LE")
    result = run("edge-doctor", "alsa:mic", "--array", "respeaker-usb", "--duration", 0.1, env=env)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"], len(report["channels"])) == (1, False, 1)
    assert "1 channel at 48000 Hz in S24_3LE" in report["checks"]["source"]["finding"]
    assert "6-channel firmware" in report["checks"]["agreement"]["fix"]


@pytest.mark.parametrize(
    ("fault", "cause"), [("unplugged", "cannot be opened"), ("stalled", "does not flow")]
)
def test_a_card_that_gives_nothing_fails_and_the_others_are_listed(card, tmp_path, fault, cause):
    env = card(usb_stream())
    (tmp_path / fault).touch()
    status, report = run_main("import alsaaudio; alsaaudio.cards = list", "alsa:mic", env=env)
    assert status == 1
    assert cause in report["checks"]["source"]["finding"]
    assert "no sound card" in report["checks"]["cards"]["finding"]


def test_with_no_source_the_cards_are_listed_with_the_presets_that_fit(card, tmp_path):
    env = card(usb_stream())
    with (tmp_path / "alsa.conf").open("a") as config:
        config.write(
            "pcm.hw { @args [ CARD ]; @args.CARD.type string; type empty; slave.pcm $CARD }"
        )
    status, report = run_main("import alsaaudio; alsaaudio.cards = lambda: ['mic', 'tv']", env=env)
    usable, other = report["checks"]["cards"]["finding"].splitlines()
    assert status == 0
    assert "alsa:hw:CARD=mic gives 6 channels" in usable
    assert "respeaker-usb" in usable
    assert "CARD=tv: cannot be opened" in other


@pytest.mark.parametrize(
    ("change", "result", "cause"),
    [
        (lambda x: x * [1, 1, 1, 0, 1, 1], "failed", "channel 3 is dead"),
        (lambda x: np.vstack([x * [1, 1, 0, 1, 1, 1], x, x]), "failed", "channel 2 is dead"),
        (lambda x: x + noise(x.shape) * [0, 0.2, 0, 0, 0, 0], "failed", "channel 1 does not hear"),
        (lambda x: x[:4000] * [1, 0, 0, 0, 0, 1], "failed", "only zeros"),
        (lambda x: x[:, [0] * 6], "failed", "copies"),
        (lambda x: x * [1, 1, 1, 1, np.nan, 1], "failed", "channel 4 is dead"),
        (lambda x: (x * 8).clip(-1, 1), "warning", "clipping"),
        (lambda x: x[:, [1, 0, 2, 3, 4, 5]], "warning", "channel 1 looks processed"),
        (lambda x: x / 5000, "warning", "reached only"),
        (lambda x: x[:10], "warning", "too short"),
        (lambda x: np.pad(x, ((32000, 32000), (0, 0))), "ok", "no fault in 7.0 s"),
    ],
)
def test_microphones(tmp_path, change, result, cause):
    report = checks(tmp_path, change(usb_stream()))
    assert report.checks["microphones"].result == result
    assert cause in report.checks["microphones"].finding
    json.dumps(report.as_json(), allow_nan=False)


def test_every_fault_is_found_in_one_run(tmp_path, broker):
    (tmp_path / "mm.toml").write_text("positions_m = [[32, 0, 0], [0, 32, 0]]")
    (tmp_path / "file").touch()
    (tmp_path / "model.json").write_bytes((STARTER / "model.json").read_bytes())
    settings = {"model": tmp_path, "mqtt": broker.url, "state_dir": tmp_path / "file/state"}
    report = checks(tmp_path, array=str(tmp_path / "mm.toml"), **settings)
    assert report.failures() == ["array", "model", "source", "broker", "disk"]
    assert "millimetres" in report.checks["array"].fix
    assert "cannot be reached" in report.checks["broker"].finding


def test_settings_that_the_model_cannot_meet(tmp_path):
    report = checks(tmp_path, usb_stream(), classes=("unicorn",))
    assert report.failures() == ["agreement"]


def test_a_back_end_that_gives_wrong_answers_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("edge.inference.reference.run_stream", lambda *_: np.full((1, 1), 2.0))
    assert checks(tmp_path, usb_stream()).failures() == ["backend"]


def test_a_refused_password_is_named_and_not_shown(tmp_path, broker):
    broker.start("allow_anonymous false")
    report = checks(tmp_path, usb_stream(), mqtt=broker.url.replace("//", "//gate:hunter2@"))
    assert "user name or password" in report.checks["broker"].finding
    assert "hunter2" not in json.dumps(report.as_json())


@pytest.mark.parametrize(("synchronised", "result"), [(True, "ok"), (False, "warning")])
def test_the_clock(monkeypatch, synchronised, result):
    monkeypatch.setattr(device, "is_synchronised", lambda: synchronised)
    assert device.check_clock().result == result


def test_a_disk_too_small_for_the_outbox_and_nothing_is_left_on_it(tmp_path, monkeypatch):
    usage = device.shutil.disk_usage(tmp_path)._replace(free=80e6)
    monkeypatch.setattr(device.shutil, "disk_usage", lambda _: usage)
    settings = Settings(state_dir=tmp_path / "new")
    assert device.check_disk(settings).result == "ok"
    assert "outbox_mb" in device.check_disk(settings.model_copy(update={"mqtt": "set"})).fix
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_tables_in_which_names_stay_text(burst_file, square_file):
    square_file.write_text(square_file.read_text() + 'name = "[/red]"')
    ours, theirs = pty.openpty()
    command = command_line("edge-doctor", burst_file, "--array", square_file)
    subprocess.run(command, stdout=theirs, check=True)
    text = os.read(ours, 10000).decode()
    assert "[/red]: 4 microphones" in text
    assert "dBFS" in text


def test_a_bad_argument_is_refused():
    assert_refused(run("edge-doctor", "missing.wav"), "missing.wav: no such file")


@pytest.mark.parametrize(
    ("controls", "result"), [([1, 60, 1, 60], "ok"), ([0, 60, 1, 60], "warning"), ([], "failed")]
)
def test_the_mixer_is_checked(card, tmp_path, controls, result):
    if controls:
        (tmp_path / "mixer").write_bytes(bytes(controls))
    arguments = ["alsa:mic", "--array", "respeaker-xvf3800", "--duration", 0.1]
    report = json.loads(run("edge-doctor", *arguments, env=card(np.zeros((999, 6)))).stdout)
    assert report["checks"]["mixer"]["result"] == result


def test_a_slip_in_the_devices_own_place_is_found(burst_file, tmp_path):
    (tmp_path / "device.toml").touch()
    (tmp_path / "place.toml").write_text("latitude = 600\nlongitude = 10")
    result = run("edge-doctor", burst_file, "--config", tmp_path / "device.toml")
    assert json.loads(result.stdout)["checks"]["place"]["result"] == "failed"
