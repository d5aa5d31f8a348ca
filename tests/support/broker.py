"""A real mosquitto on loopback, and a subscriber to it."""

import getpass
import os
import shutil
import socket
import subprocess
import time

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def wait_until(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


class Mosquitto:
    def __init__(self, folder):
        self.folder, self._process, self._subscribers = folder, None, []
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self, settings="allow_anonymous true"):
        config = self.folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\n{settings}\n"
        )
        program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        self._process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
        wait_until(self._listening)

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def close(self):
        for client in self._subscribers:
            client.disconnect()
            client.loop_stop()
        self.stop()

    def subscribe(self, topic):
        """A list that fills with what arrives. The subscription outlives a restart."""
        received, granted = [], []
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

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
