import errno
import gc
import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from edge.inference.bundle import STARTER, checksum
from edge.service import model_update
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings
from tests.support.broker import parsed, wait_until
from tests.support.commands import messages_of

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@pytest.fixture(autouse=True, scope="module")
def _no_decoders_left():
    """Other tests leave clip decoders as garbage. A fork that collects one waits for ever."""
    gc.collect()


@pytest.fixture
def offered(tmp_path):
    return shutil.copytree(STARTER, tmp_path / "bundle")


def started_with(offered, **choices):
    settings = Settings(array="tau-mic", model=offered, backend="onnxruntime", **choices)
    return model_update.settings_in_force(settings, offered.parent / "state")


def in_force(offered):
    return model_update.bundle_files(started_with(offered)[0].model)


def rewrite(bundle, name, content):
    """With a checksum to match, so that only running the bundle can show a fault."""
    (bundle / name).write_bytes(content)
    manifest = json.loads((bundle / "model.json").read_text())
    manifest["checksums"][name] = checksum(content)
    (bundle / "model.json").write_text(json.dumps(manifest))


def wrong_outputs(bundle, _):
    content = io.BytesIO()
    with np.load(bundle / "reference.npz") as reference:
        np.savez(content, **{**reference, "fp32": 1 - reference["fp32"]})
    rewrite(bundle, "reference.npz", content.getvalue())


def crash(bundle, monkeypatch):
    rewrite(bundle, "notes", b"new")
    monkeypatch.setattr(model_update, "check_bundle", lambda _: os.kill(os.getpid(), 9))


FAULTS = {
    "missing": lambda bundle, _: shutil.rmtree(bundle),
    "cut off": lambda bundle, _: (bundle / "int8.onnx").write_bytes(b"half"),
    "no graph": lambda bundle, _: rewrite(bundle, "fp32.onnx", b"no graph"),
    "a file outside": lambda bundle, _: rewrite(bundle, "../outside", b"text"),
    "wrong outputs": wrong_outputs,
    "a crash": crash,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_old_bundle_stays_when_the_new_one_fails(offered, fault, monkeypatch, caplog):
    old = in_force(offered)
    FAULTS[fault](offered, monkeypatch)
    assert in_force(offered) == old
    assert "the old one stays" in caplog.text


def test_classes_that_only_a_refused_bundle_has_go_back_with_it(offered):
    started_with(offered)
    old, faults = started_with(offered, classes=["dog", "unknown"], thresholds={"dog": 0.7})
    assert not faults
    (offered / "int8.onnx").write_bytes(b"half")
    for new in ({"classes": ["unheard_of"]}, {"thresholds": {"dog": 0.9, "unheard_of": 0.6}}):
        settings, [fault] = started_with(offered, **new)
        assert settings == old
        assert "classes and thresholds" in fault
    assert started_with(offered, classes=["siren"])[0].classes == ("siren",)


def test_a_sound_bundle_takes_over_and_the_old_copy_goes(offered, tmp_path):
    in_force(offered)
    rewrite(offered, "notes", b"new")
    assert in_force(offered)["notes"] == b"new"
    assert len(list((tmp_path / "state/bundles").iterdir())) == 2  # The link and one copy.


def test_a_damaged_copy_is_made_again(offered, tmp_path):
    sound = in_force(offered)
    (tmp_path / "state/bundles/current/fp32.onnx").write_bytes(b"worn")
    assert in_force(offered) == sound


def test_a_bad_first_bundle_is_refused(offered):
    wrong_outputs(offered, None)
    with pytest.raises(EdgeError):
        in_force(offered)


def test_a_full_disk_does_not_stop_a_sound_bundle(offered, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(model_update, "write_atomically", full)
    assert in_force(offered) == model_update.bundle_files(offered)
    assert not list((tmp_path / "state/bundles").iterdir())


def test_the_service_has_its_own_name_and_tells_of_a_refused_bundle(
    burst_file, square_file, offered, broker, tmp_path
):
    def messages(more):
        config.write_text(
            f"source = '{burst_file}'\narray = '{square_file}'\nmodel = 'bundle'\n"
            f"name = 'gate'\nstate_dir = 'state'\n{more}"
        )
        script = "from edge.commands.service import main; main()"
        command = [sys.executable, "-c", script, "listen", "--config", config]
        return messages_of(subprocess.run(command, capture_output=True, text=True))

    config = tmp_path / "device.toml"
    [name] = {message["device"] for message in messages("")}
    assert name.startswith("gate-")

    (offered / "int8.onnx").write_bytes(b"half")
    broker.start()
    statuses = broker.subscribe(f"edge/{name}/status")
    assert messages(f"mqtt = '{broker.url}'\nclasses = ['unheard_of']")
    wait_until(lambda: statuses)
    assert parsed(statuses)[0]["state"] == "degraded"
    assert "int8.onnx: wrong checksum" in parsed(statuses)[0]["faults"][0]
