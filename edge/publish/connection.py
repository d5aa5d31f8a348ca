"""One connection to a broker, within the limits that the broker sets. It never reconnects."""

import secrets
import select
import socket
import ssl
import struct
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from paho.mqtt import MQTTException
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edge.publish.broker import PASSWORD_VARIABLE, Broker
from firmware_config.errors import EdgeError

PATIENCE_S = 5.0  # For any answer. Longer bears with worse links, and finds a dead one later.
_SLOWEST_BYTES_S = 2000  # A large message gets this much more time.
_KEEPALIVE_S = 20
_MOST_UNANSWERED = 10  # More drains faster, but some brokers then hang up.
_MOST_POSTED = 256  # Older QoS 0 messages are dropped while the link is choked.
_SESSION_S, _MOST_UNACKNOWLEDGED = 7 * 86400, 10_000  # For a persistent session.
_HEADER_BYTES = 10  # What a PUBLISH adds to its topic and payload, at most.
_BAD_CREDENTIALS = ("Bad user name or password", "Not authorized")
_PASSING = ("Server unavailable", "Server busy", "Connection rate exceeded", "Quota exceeded")
_OTHER_PROTOCOL = "Unsupported protocol version"
_HANG_UPS = 3  # In a row, before a broker is suspected of not speaking MQTT 5.

Receipt = Future[str | None]  # Why the broker refused, or None. Never done if the link is lost.


class BrokerFault(EdgeError):
    """The broker cannot be used just now."""


class Refusal(BrokerFault):
    """The broker is there, but one side does not accept the other."""


class Unanswered(BrokerFault):
    """A receipt is overdue."""


class Incoming(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    acknowledge: Callable[[], None]  # From any thread. Until then the broker keeps the message.


class Login(NamedTuple):
    client_id: str = ""  # A random one by default.
    will_topic: str = ""
    persistent: bool = False  # The broker keeps subscriptions and their messages while we are away.
    mqtt_5: bool = True
    will_qos: int = 1
    will_retained: bool = True


class _Rejected(Exception):
    """The broker's reason, or None if it just hung up."""


class _Client(Client):
    """Mosquitto refuses what is past its `message_size_limit` with a code that MQTT does not allow
    in a PUBACK, and paho would end the connection on it."""

    too_large: Callable[[int], None]

    def _handle_pubackcomp(self, cmd: Any) -> MQTTErrorCode:
        packet = self._in_packet["packet"]
        if packet[2:3] == b"\x95":
            self.too_large(int.from_bytes(packet[:2], "big"))
            packet[2] = 0x80
        return super()._handle_pubackcomp(cmd)


def connect(broker: Broker, login: Login | None = None, spoke_5: bool = False) -> "Connection":
    """In MQTT 5 if at all possible, because only there does a broker say what it has dropped."""
    login = login or Login()
    while True:
        try:
            return _connect_firmly(broker, login, spoke_5)
        except _Rejected as rejection:
            [reason] = rejection.args
        lesser = {
            _OTHER_PROTOCOL: login._replace(mqtt_5=False),
            "QoS not supported": login._replace(will_qos=0),
            "Retain not supported": login._replace(will_retained=False),
        }.get(reason, login)
        if lesser == login:
            raise _rejection(broker, reason)
        login = lesser


def _connect_firmly(broker: Broker, login: Login, spoke_5: bool) -> "Connection":
    """Some old brokers hang up on MQTT 5, but so does a bad link on anything.

    So that counts only if it goes on both before and after an answer in 3.1.1.
    """
    if spoke_5 or not login.mqtt_5:
        return Connection(broker, login)
    for attempt in range(2 * _HANG_UPS + 1):
        try:
            if attempt != _HANG_UPS:
                return Connection(broker, login)
            Connection(broker, Login(mqtt_5=False)).close()
        except _Rejected as rejection:
            was_answered = rejection.args != (None,)
            if was_answered != (attempt == _HANG_UPS):
                raise
    raise _Rejected(_OTHER_PROTOCOL)


class Connection:
    """Any thread may `publish`, `post` and `wake`. One calls all the rest, and so uses paho."""

    def __init__(self, broker: Broker, login: Login) -> None:
        self._broker, self.login = broker, login
        self._queued: deque[tuple[str, bytes, bool, Receipt]] = deque()
        self._posted: deque[tuple[str, bytes]] = deque(maxlen=_MOST_POSTED)
        self._acknowledged: deque[tuple[int, int]] = deque()  # Packet id and QoS.
        self._receipts: dict[int, Receipt] = {}  # By packet id.
        self._sent: deque[tuple[Receipt, float]] = deque()  # From the oldest without an answer.
        self._sent_at = self._waiting_since = 0.0
        self._farewell: str | None = None
        self.interval_s = 0.0  # If set, messages go one at a time, and at least this far apart.
        self._woken, self._waker = socket.socketpair()
        self._client = self._new_client()
        try:
            granted = self._greet()
        except (BrokerFault, _Rejected):
            self.close(cleanly=False)
            raise
        self._qos = min(1, getattr(granted, "MaximumQoS", 1))
        self._window = min(_MOST_UNANSWERED, getattr(granted, "ReceiveMaximum", _MOST_UNANSWERED))
        self._largest_bytes = getattr(granted, "MaximumPacketSize", 1 << 28)
        self.retains = bool(getattr(granted, "RetainAvailable", True))
        self.confirms = login.mqtt_5 and bool(self._qos)  # Whether a refusal would be told.

    @property
    def is_idle(self) -> bool:
        return not (self._queued or self._sent or self._posted or self._client.want_write())

    def fits(self, topic: str, payload: bytes) -> bool:
        return len(topic.encode()) + len(payload) + _HEADER_BYTES <= self._largest_bytes

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> Receipt:
        """In order, at QoS 1. Cancelling the receipt takes back a message that has not left."""
        receipt: Receipt = Future()
        if self.fits(topic, payload):
            self._queued.append((topic, payload, retain and self.retains, receipt))
            if len(self._queued) == 1:  # Or else it is already on its way through them.
                self.wake()
        else:
            receipt.set_result(f"Packet too large: it takes {self._largest_bytes} bytes at most")
        return receipt

    def post(self, topic: str, payload: bytes) -> None:
        """At QoS 0, if it fits and the link keeps up."""
        if self.fits(topic, payload):
            self._posted.append((topic, payload))
            self.wake()

    def subscribe(self, topic: str, received: Callable[[Incoming], None], qos: int) -> Receipt:
        def on_message(_: Client, __: Any, message: MQTTMessage) -> None:
            acknowledge = partial(self._acknowledge, message.mid, message.qos)
            received(
                Incoming(message.topic, bytes(message.payload), bool(message.retain), acknowledge)
            )

        self._client.message_callback_add(topic, on_message)
        return self._receipts.setdefault(self._client.subscribe(topic, qos)[1] or 0, Future())

    def round_trip(self) -> Receipt:
        """Done once the broker has dealt with all that was sent before."""
        return self._receipts.setdefault(self._ask_for_an_answer(), Future())

    def wake(self) -> None:
        """End the wait in `exchange`."""
        with suppress(OSError):
            self._waker.send(b"!", socket.MSG_DONTWAIT)

    def exchange(self, timeout_s: float) -> None:
        """Wait for traffic and deal with it. Raises a `BrokerFault` once the connection is over."""
        if self._traffic(min(timeout_s, self._send_what_is_due())):
            cause = "the connection was lost; if that goes on, see the broker's log"
            if self._farewell in (None, "Session taken over"):
                cause += ", and check that no other device has this name"
            raise BrokerFault(
                f"{self._broker}: {cause}" + f" ({self._farewell})" * bool(self._farewell)
            )
        now = time.monotonic()
        while self._sent and self._sent[0][0].done():
            self._sent.popleft()
            self._waiting_since = now
        if self._sent and now > self._waiting_since + self._sent[0][1]:
            raise Unanswered(f"{self._broker}: left a message unanswered; it will be sent again")

    def close(self, cleanly: bool = True) -> None:
        """Unless `cleanly`, the will fires."""
        if link := self._client.socket():
            if cleanly:
                self._client.disconnect()
                self._client.loop_write()
            link.close()
        self._woken.close()
        self._waker.close()

    def _new_client(self) -> Client:
        broker, login = self._broker, self.login
        client = _Client(
            CallbackAPIVersion.VERSION2,
            login.client_id or f"edge-seld-{secrets.token_hex(6)}",
            clean_session=None if login.mqtt_5 else not login.persistent,
            protocol=MQTTProtocolVersion.MQTTv5 if login.mqtt_5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.connect_timeout, client.max_inflight_messages = PATIENCE_S, 0
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if login.will_topic:
            client.will_set(login.will_topic, "offline", login.will_qos, login.will_retained)
        client.on_publish = lambda _, __, mid, reason, ___: self._answered(mid, [reason])
        too_large = ReasonCode(PacketTypes.CONNACK, "Packet too large")
        client.too_large = lambda mid: self._answered(mid, [too_large])
        client.on_subscribe = lambda _, __, mid, reasons, ___: self._answered(mid, reasons)
        client.on_unsubscribe = lambda _, __, mid, ___, ____: self._answered(mid, [])
        # A persistent session can hold subscriptions that are no longer wanted.
        client.on_message = lambda _, __, message: self._acknowledge(message.mid, message.qos)
        client.on_disconnect = self._on_disconnect
        client.on_socket_register_write = lambda *_: None  # With this, only `loop_write` writes.
        return client

    def _greet(self) -> Properties:
        """What the broker grants."""
        broker = self._broker
        session: dict[str, Any] = {}
        answers: list[tuple[ReasonCode, Any]] = []
        self._client.on_connect = lambda *arguments: answers.append(arguments[3:])
        if self.login.persistent and self.login.mqtt_5:
            asked = Properties(PacketTypes.CONNECT)
            asked.SessionExpiryInterval, asked.ReceiveMaximum = _SESSION_S, _MOST_UNACKNOWLEDGED
            session = {"clean_start": False, "properties": asked}
        try:
            self._client.connect(broker.host, broker.port, _KEEPALIVE_S, **session)
        except OSError as error:
            raise _failure(broker, error) from error
        deadline = time.monotonic() + PATIENCE_S
        while not answers:
            if (failure := self._traffic(1.0)) and not answers:
                is_garbled = failure == MQTTErrorCode.MQTT_ERR_PROTOCOL
                raise _Rejected(_OTHER_PROTOCOL if is_garbled else None)
            if not answers and time.monotonic() > deadline:
                raise BrokerFault(f"{broker}: does not answer; check the port and the broker")
        [(reason, granted)] = answers
        if reason.is_failure:
            raise _Rejected(str(reason))
        return granted

    def _send_what_is_due(self) -> float:
        """Returns how long the next message must wait for its turn."""
        client = self._client
        while self._acknowledged:
            client.ack(*self._acknowledged.popleft())
        for _ in range(0 if client.want_write() else len(self._posted)):
            client.publish(*self._posted.popleft())
        while self._queued and len(self._sent) < (1 if self.interval_s else self._window):
            now = time.monotonic()
            if now < self._sent_at + self.interval_s:
                return self._sent_at + self.interval_s - now
            topic, payload, retain, receipt = self._queued.popleft()
            if receipt.set_running_or_notify_cancel():
                mid = client.publish(topic, payload, self._qos, retain).mid
                self._receipts[mid if self._qos else self._ask_for_an_answer()] = receipt
                self._sent_at = now
                if not self._sent:
                    self._waiting_since = now
                self._sent.append((receipt, PATIENCE_S + len(payload) / _SLOWEST_BYTES_S))
        return PATIENCE_S

    def _traffic(self, timeout_s: float) -> MQTTErrorCode:
        """paho's own loop, but one that `wake` can end."""
        client, link = self._client, self._client.socket()
        if not link:
            return MQTTErrorCode.MQTT_ERR_CONN_LOST
        buffered = isinstance(link, ssl.SSLSocket) and link.pending()
        readable, writable, _ = select.select(
            [link, self._woken], [link] * client.want_write(), [], 0 if buffered else timeout_s
        )
        if self._woken in readable:
            self._woken.recv(4096)
        try:
            if (buffered or link in readable) and (failure := client.loop_read()):
                return failure
        except (MQTTException, LookupError, ValueError, struct.error):
            return MQTTErrorCode.MQTT_ERR_PROTOCOL  # As when a broker answers MQTT 5 in 3.1.1.
        return client.loop_write() if writable else client.loop_misc()

    def _ask_for_an_answer(self) -> int:
        """A packet that changes nothing. At QoS 0 its answer is the only sign of arrival."""
        return self._client.unsubscribe("edge/nothing")[1] or 0

    def _answered(self, mid: int, reasons: list[ReasonCode]) -> None:
        reason = next((str(each) for each in reasons if each.is_failure), None)
        # A quota is a rate limit too, so its receipt is left to become overdue.
        if (receipt := self._receipts.pop(mid, None)) and reason not in _PASSING:
            receipt.set_result(reason)

    def _acknowledge(self, mid: int, qos: int) -> None:
        self._acknowledged.append((mid, qos))
        self.wake()

    def _on_disconnect(self, _: Client, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = str(reason)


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
    if reason == _OTHER_PROTOCOL:
        return Refusal(f"{broker}: speaks neither MQTT 5 nor 3.1.1; check the port")
    if reason:
        return Refusal(f"{broker}: refused us ({reason}); see the broker's log")
    if broker.tls:  # In TLS 1.3 our side of the handshake is over before our certificate is judged.
        return Refusal(
            f"{broker}: hung up after TLS, as it does on a client certificate that is missing or "
            "not trusted; check mqtt_cert_file"
        )
    return BrokerFault(f"{broker}: hung up; check the port, and whether it needs mqtts://")
