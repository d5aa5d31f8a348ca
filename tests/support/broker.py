"""A real mosquitto on loopback, and subscribers to it."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion


def wait_until(condition: Callable[[], object], timeout_s: float = 20) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def parsed(received: list[MQTTMessage]) -> list[Any]:
    return [json.loads(message.payload) for message in received]


def without_repeats(received: list[MQTTMessage]) -> list[Any]:
    return [json.loads(payload) for payload in dict.fromkeys(each.payload for each in received)]


class Mosquitto:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._process: subprocess.Popen[bytes] | None = None
        self._subscribers: list[Client] = []
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, settings: str = "allow_anonymous true") -> None:
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 1000000\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin") or "mosquitto"
        self._process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
        wait_until(self._listening)

    def send_signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.send_signal(signal.SIGCONT)
            self._process.wait()

    def close(self) -> None:
        for client in self._subscribers:
            client.disconnect()
            client.loop_stop()
        self.stop()

    def subscribe(self, topic: str) -> list[MQTTMessage]:
        """A list that fills with what arrives. The subscription outlives a restart."""
        received: list[MQTTMessage] = []
        granted = []
        name = f"subscriber-{len(self._subscribers)}"
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.on_message = lambda _, __, message: received.append(message)
        client.on_subscribe = lambda *_: granted.append(True)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        self._subscribers.append(client)
        wait_until(lambda: granted)
        return received

    def has_its_subscribers(self) -> bool:
        return all(client.is_connected() for client in self._subscribers)

    def _listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
