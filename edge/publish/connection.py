"""One connection to a broker. It neither retries nor reconnects."""

import secrets
import ssl
import struct
import time
from concurrent.futures import Future
from typing import Any

from paho.mqtt import MQTTException
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge.publish.broker import PASSWORD_VARIABLE, Broker
from firmware_config.errors import EdgeError

PATIENCE_S = 5.0
_KEEPALIVE_S = 20
_MOST_UNANSWERED = 10  # Some brokers hang up on a client that has more on the wire.
_BAD_CREDENTIALS = ("Bad user name or password", "Not authorized")
_PASSING = ("Server unavailable", "Server busy", "Connection rate exceeded", "Quota exceeded")

Receipt = Future[ReasonCode]


class BrokerFault(EdgeError):
    """The broker cannot be used just now."""


class Refusal(BrokerFault):
    """The broker is there, but one side does not accept the other."""


class _Rejected(Exception):
    """The broker's reason, or None if it just hung up."""


def connect(broker: Broker, client_id: str = "", will_topic: str = "") -> "Connection":
    """MQTT 5 comes first, because only there does a broker say that it has dropped a message."""
    client_id = client_id or f"edge-seld-{secrets.token_hex(6)}"
    for protocol in (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311):
        try:
            return Connection(broker, client_id, will_topic, protocol)
        except _Rejected as rejection:
            [reason] = rejection.args
        if reason in _BAD_CREDENTIALS:
            break
    raise _rejection(broker, reason)


class Connection:
    """One thread calls `exchange` and `close`. Any may `publish` and `hang_up`."""

    def __init__(
        self, broker: Broker, client_id: str, will_topic: str, protocol: MQTTProtocolVersion
    ) -> None:
        self._receipts: dict[int, Receipt] = {}
        self._has_will = bool(will_topic)
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.connect_timeout, client.max_inflight_messages = PATIENCE_S, _MOST_UNANSWERED
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if will_topic:
            client.will_set(will_topic, "offline", qos=1, retain=True)
        client.on_publish = self._on_publish
        # With this set, paho leaves all writing to the thread that runs its loop.
        client.on_socket_register_write = lambda *_: None
        try:
            self._greet(broker)
        except (BrokerFault, _Rejected):
            self.close()
            raise

    def publish(self, topic: str, payload: str | bytes, retain: bool = False) -> Receipt:
        """At QoS 1. The receipt gets the broker's answer, or none if the connection is lost."""
        return self._receipt(self._client.publish(topic, payload, qos=1, retain=retain).mid)

    def exchange(self, timeout_s: float) -> bool:
        """Wait for traffic and deal with it. False once the connection is over."""
        try:
            return self._client.loop(timeout_s) == MQTTErrorCode.MQTT_ERR_SUCCESS
        except (MQTTException, LookupError, ValueError, struct.error):
            return False  # paho cannot parse it, as when a broker answers MQTT 5 in 3.1.1.

    def hang_up(self) -> None:
        """End the connection at the next exchange, without firing the will."""
        self._client.disconnect()

    def close(self) -> None:
        """This fires the will, if there is one."""
        if socket := self._client.socket():
            if not self._has_will:
                self.hang_up()
                self._client.loop_write()
            socket.close()
        self._client.on_publish = None  # Ends a cycle, so that paho's own sockets close now.

    def _greet(self, broker: Broker) -> None:
        answers: list[ReasonCode] = []
        self._client.on_connect = lambda _, __, ___, reason, ____: answers.append(reason)
        try:
            self._client.connect(broker.host, broker.port, _KEEPALIVE_S)
        except OSError as error:
            raise _failure(broker, error) from error
        deadline = time.monotonic() + PATIENCE_S
        while not answers and self.exchange(1.0):
            if not answers and time.monotonic() > deadline:
                raise BrokerFault(f"{broker}: does not answer; check the port and the broker")
        if not answers or answers[0].is_failure:
            raise _Rejected(str(answers[0]) if answers else None)

    def _on_publish(self, _: Client, __: Any, mid: int, reason: ReasonCode, ___: Any) -> None:
        self._receipt(mid).set_result(reason)

    def _receipt(self, mid: int) -> Receipt:
        """The answer can come before `publish` has returned, so whichever is first makes it."""
        fresh: Receipt = Future()
        receipt = self._receipts.setdefault(mid, fresh)
        if receipt is not fresh:
            del self._receipts[mid]
        return receipt


def _failure(broker: Broker, error: OSError) -> BrokerFault:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Refusal(
            f"{broker}: its certificate is not trusted (certificate verify failed: "
            f"{error.verify_message}); check mqtt_ca_file, the host name and this device's clock"
        )
    if broker.tls and isinstance(error, ssl.SSLError | ConnectionResetError):
        return Refusal(
            f"{broker}: TLS failed ({getattr(error, 'reason', error.strerror)}); check that this "
            "port speaks TLS, and the client certificate if the broker wants one"
        )
    return BrokerFault(f"{broker}: cannot be reached ({error}); check the address and the broker")


def _rejection(broker: Broker, reason: str | None) -> BrokerFault:
    if reason in _BAD_CREDENTIALS:
        return Refusal(
            f"{broker}: refused the user name or password ({reason}); check the user in the URL, "
            f"and mqtt_password_file or {PASSWORD_VARIABLE}"
        )
    if reason in _PASSING:
        return BrokerFault(f"{broker}: cannot take us now ({reason}); check the broker")
    if reason:
        return Refusal(f"{broker}: refused us ({reason}); see the broker's log")
    if broker.tls:  # In TLS 1.3 our side of the handshake is over before our certificate is judged.
        return Refusal(
            f"{broker}: hung up after TLS, as it does on a client certificate that is missing or "
            "not trusted; check mqtt_cert_file"
        )
    return BrokerFault(f"{broker}: hung up; check the port, and whether it needs mqtts://")
