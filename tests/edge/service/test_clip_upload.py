"""Clips on their way to a real mosquitto."""

from contextlib import closing

import pytest

from edge.publish.publisher import Publisher
from edge.publish.topics import DEVICE
from edge.service.clip_upload import ClipUpload
from firmware_config.settings import load_settings
from tests.support.broker import wait_until


@pytest.mark.parametrize("limit", ["max_packet_size 5000", "message_size_limit 5000"])
def test_clips_follow_their_events_and_one_that_is_refused_stops_nothing(
    broker, tmp_path, caplog, limit
):
    broker.start(f"allow_anonymous true\n{limit}")
    events_and_clips = broker.subscribe("edge/gate/#")
    settings = load_settings(mqtt=broker.url, name="gate", clips=tmp_path, publish_clips=True)
    upload = ClipUpload(settings)
    with closing(Publisher(settings, DEVICE, lambda _: {}, delivered=upload.offer)) as publisher:
        upload.start(publisher)
        (tmp_path / "0.flac").write_bytes(bytes(9000))
        for number in range(20):
            clip = f"{number}.flac" if number < 2 else None
            publisher.send({"device": "gate", "id": f"r-{number}", "clip": clip})
        wait_until(lambda: upload.fault)
        (tmp_path / "draft").write_bytes(b"late")
        (tmp_path / "draft").rename(tmp_path / "1.flac")
        upload.finish(lambda: False)
    wait_until(lambda: any("clips" in each.topic for each in events_and_clips))
    heard = [each for each in events_and_clips if "events" in each.topic or "clips" in each.topic]
    assert [each.topic for each in heard] == ["edge/gate/events"] * 20 + ["edge/gate/clips/r-1"]
    assert heard[-1].payload == b"late"
    assert "too large" in caplog.text
