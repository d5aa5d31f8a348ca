"""edge-hub itself, with a real broker."""

import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.broker import parsed, wait_until
from tests.support.commands import assert_refused, messages_of, run
from tests.support.site import PLACES_M, Devices, error_m, event, running_hub, sound, status

SHOT = (70.0, 50.0)


@pytest.fixture
def devices(broker):
    broker.start()
    with closing(Devices(broker)) as devices:
        devices.announce({name: status(place_m) for name, place_m in PLACES_M.items()})
        yield devices


def test_a_position_reaches_the_broker_home_assistant_and_the_files(broker, devices, tmp_path):
    label = '=cmd|"a/b"#'
    positions = broker.subscribe("edge-hub/positions")
    discovered = broker.subscribe("homeassistant/device_tracker/+/+/config")
    statuses = broker.subscribe("edge-hub/hub/status")
    with running_hub(broker, tmp_path / "state", "--view", 0) as hub:
        url = hub.stderr.readline().split()[-1]
        devices.client.publish("edge/gate/events", b"{", 1)
        devices.send(sound(SHOT, label=label))
        wait_until(lambda: positions and discovered)
        [position] = parsed(positions)
        assert json.loads(hub.stdout.readline()) == position
        latest = broker.subscribe(parsed(discovered)[0]["json_attributes_topic"])
        wait_until(lambda: latest)
        table, shapes = (
            build_opener(ProxyHandler({})).open(f"{url}/positions.{kind}").read().decode()
            for kind in ("csv", "geojson")
        )
    assert hub.returncode == 0
    assert error_m(position, SHOT) < 0.2
    assert parsed(latest) == [position | {"gps_accuracy": position["radius_m"]}]
    [row] = csv.DictReader(io.StringIO(table))
    assert (row["label"], row["devices"]) == (f"'{label}", "barn gate mast")
    [feature] = json.loads(shapes)["features"]
    assert feature["geometry"]["coordinates"] == [position["longitude"], position["latitude"]]
    wait_until(lambda: parsed(statuses)[-1]["state"] == "stopped")
    assert parsed(statuses)[-1]["malformed"] == 1


def test_nothing_is_lost_across_a_kill(broker, devices, tmp_path):
    positions, other_m = broker.subscribe("edge-hub/positions"), (120.0, 90.0)
    with running_hub(broker, tmp_path / "state") as hub:
        devices.send(event("gate", SHOT) + event("barn", SHOT) + event("gate", other_m, 10))
        wait_until(lambda: positions)
        assert_refused(run("edge-hub", *hub.args[1:]), "another edge-hub")
        devices.send(sound(SHOT, 20))
        hub.kill()
    devices.send(event("mast", SHOT) + event("barn", other_m, 10))

    def sizes():
        latest = {each["id"]: each for each in parsed(positions)}.values()
        return [len(each["events"]) for each in sorted(latest, key=lambda each: each["time"])]

    with running_hub(broker, tmp_path / "state"):
        wait_until(lambda: sizes() == [3, 2, 3])


def test_the_brokers_access_list_splits_a_fleet_between_hubs(broker, tmp_path):
    north_m = {f"north-{name}": (x, y + 9000) for name, (x, y) in PLACES_M.items()}
    own = "".join(f"topic read edge/{name}/#\n" for name in north_m)
    (tmp_path / "acl").write_text(
        f"topic readwrite #\nuser north\n{own}topic readwrite edge-hub/#\n"
    )
    broker.start(f"allow_anonymous true\nacl_file {tmp_path / 'acl'}")
    positions = broker.subscribe("edge-hub/positions")
    statuses = broker.subscribe("edge-hub/hub/status")
    url = broker.url.replace("//", "//north@")
    with closing(Devices(broker)) as devices, running_hub(broker, tmp_path, "--mqtt", url):
        devices.announce({name: status(at_m) for name, at_m in (PLACES_M | north_m).items()})
        devices.send(sound(SHOT) + sound((70, 9050), places_m=north_m))
        wait_until(lambda: positions)
    wait_until(lambda: parsed(statuses)[-1]["state"] == "stopped")
    assert parsed(statuses)[-1]["devices"] == 3
    assert [error_m(each, (70, 9050)) < 1 for each in parsed(positions)] == [True]


def test_bad_input_gets_one_message(tmp_path, broker):
    assert_refused(run("edge-hub"), "--mqtt")
    state, arguments = tmp_path / "hub.sqlite", ("--mqtt", broker.url, "--state-dir", tmp_path)
    with closing(sqlite3.connect(state)) as newer:
        newer.execute("PRAGMA user_version = 2")
    assert_refused(run("edge-hub", *arguments), state, "upgrade")
    state.write_bytes(b"damage" * 1000)
    assert_refused(run("edge-hub", *arguments), state, "damaged")
    assert not state.exists()


def test_the_demo_places_its_sounds_on_the_base_install():
    extras = ["scipy", "torch", "matplotlib", "pyroomacoustics"]
    program = f"import sys; sys.modules.update(dict.fromkeys({extras}))\n"
    program += "from edge.commands.hub import main; main()"
    result = subprocess.run([sys.executable, "-c", program, "--demo"], capture_output=True)
    positions = messages_of(result)
    for source_m in ((70, 40), (135, 70), (30, 110), (114, 89)):
        assert min(error_m(each, source_m) for each in positions) < 10
