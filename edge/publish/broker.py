"""A broker's address and credentials, from its URL."""

import os
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from firmware_config.errors import EdgeError

PASSWORD_VARIABLE = "EDGE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
# The URL is never echoed, since it may hold a password.
_BAD_URL = (
    "mqtt: not a broker's URL; write mqtt://HOST or mqtts://USER@HOST:PORT, "
    f"and put a password in {PASSWORD_VARIABLE}"
)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"


def parse_broker(url: str) -> Broker:
    try:
        parts = urlsplit(url)
        port, host = parts.port, parts.hostname
        (host or "").encode("idna")
    except ValueError:
        raise EdgeError(_BAD_URL) from None
    if (
        parts.scheme not in _PORTS
        or not host
        or parts.path.strip("/")
        or parts.query
        or parts.fragment
    ):
        raise EdgeError(_BAD_URL)
    return Broker(
        host,
        port or _PORTS[parts.scheme],
        tls=parts.scheme == "mqtts",
        user=unquote(parts.username) if parts.username else None,
        password=unquote(parts.password) if parts.password else os.environ.get(PASSWORD_VARIABLE),
    )
