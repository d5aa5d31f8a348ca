"""Publish events, status and availability. paho's own thread connects, retries and sends."""

import json
import logging
import secrets
import sys
import threading
from collections.abc import Mapping
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.message import Message
from edge.publish.broker import PASSWORD_VARIABLE, Broker
from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

MOST_QUEUED = 20000
_PATIENCE_S = 5.0


class MqttPublisher:
    """While the broker is away, up to MOST_QUEUED messages wait in memory."""

    def __init__(self, broker: Broker, device: str, status: Mapping[str, Any], live: bool) -> None:
        self._broker, self._topic, self._status = broker, f"edge/{device}", dict(status)
        self._live = live
        self._changed = threading.Condition()
        self._published = self._acknowledged = self._dropped = 0
        self._fault: str | None = None
        self._refused = self._waited = False
        # A device keeps its id, so that after a reboot its old connection's will cannot fire late.
        # A run on a file must not take that connection over.
        client_id = f"edge-seld-{device if live else secrets.token_hex(8)}"
        client = self._client = Client(CallbackAPIVersion.VERSION2, client_id)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set()
        client.will_set(f"{self._topic}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_publish, client.on_disconnect = self._on_publish, self._on_disconnect
        client.connect_async(broker.host, broker.port, keepalive=20)
        client.loop_start()

    def wait_for_broker(self) -> None:
        """A refusal is always an error. A broker that is away is one unless the audio is live."""
        with self._changed:
            self._changed.wait_for(lambda: self._client.is_connected() or self._fault, _PATIENCE_S)
        if self._refused or not (self._live or self._client.is_connected()):
            self._client.disconnect()
            raise EdgeError(
                f"{self._broker}: {self._fault or 'does not answer; check the address'}"
            )
        if not self._client.is_connected():
            log.warning("%s: %s. Still trying", self._broker, self._fault or "does not answer")
        self._waited = True

    def send(self, message: Message) -> None:
        if self._published - self._acknowledged < MOST_QUEUED:
            self._publish("events", json.dumps(message))
            return
        self._dropped += 1
        if self._dropped == 1:
            log.warning("%s: %d messages wait; dropping new ones", self._broker, MOST_QUEUED)

    def close(self) -> None:
        """Say goodbye, and wait for as long as the broker keeps acknowledging."""
        self._status["state"] = "stopped"
        if self._client.is_connected():
            self._announce("offline")  # A clean disconnect does not fire the will.
        with self._changed:
            while self._acknowledged < self._published and self._changed.wait(_PATIENCE_S):
                pass
            lost = self._published - self._acknowledged + self._dropped
        self._client.disconnect()
        self._client.loop_stop()
        if lost:
            raise EdgeError(
                f"{self._broker}: {lost} messages were not delivered, because it "
                f"{self._fault or 'did not acknowledge them'}"
            )

    def _publish(self, leaf: str, payload: str, retain: bool = False) -> None:
        with self._changed:
            self._published += 1
        # With no connection paho reports an error, yet keeps the message and sends it later.
        self._client.publish(f"{self._topic}/{leaf}", payload, qos=1, retain=retain)

    def _announce(self, availability: str) -> None:
        self._publish("status", json.dumps(self._status | {"dropped": self._dropped}), retain=True)
        self._publish("availability", availability, retain=True)

    def _note(self, fault: str | None) -> None:
        with self._changed:
            if fault != self._fault or fault is None:
                if fault and self._waited:
                    log.warning("%s: %s. Still trying", self._broker, fault)
                self._fault = fault
                self._changed.notify_all()

    def _on_connect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        self._refused = reason.is_failure
        if self._refused:
            self._note(f"refused us ({reason}); check the user name and {PASSWORD_VARIABLE}")
            return
        log.info("%s: connected, publishing to %s/events", self._broker, self._topic)
        self._announce("offline" if self._status["state"] == "stopped" else "online")
        self._note(None)

    def _on_connect_fail(self, *_: Any) -> None:
        # paho calls this while it handles the error, and passes it in no other way.
        self._note(f"cannot be reached ({sys.exc_info()[1]}); check the address and the broker")

    def _on_disconnect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if reason.is_failure and not self._fault:
            self._note(
                "closed the connection; check the port, the scheme, and that --name is unique"
            )

    def _on_publish(self, *_: Any) -> None:
        with self._changed:
            self._acknowledged += 1
            self._changed.notify_all()
