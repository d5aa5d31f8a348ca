"""A broker's address and credentials, from the settings."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from firmware_config.errors import EdgeError
from firmware_config.settings import Settings
from firmware_config.text_file import read_text

PASSWORD_VARIABLE = "EDGE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LONGEST_PASSWORD = 16000  # MQTT has room for 65,535 bytes.
# The URL is never echoed, since it may hold a password.
_BAD_URL = (
    "mqtt: not a broker's URL; write mqtt://HOST or mqtts://USER@HOST:PORT, "
    f"and put a password in mqtt_password_file or {PASSWORD_VARIABLE}"
)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    tls: ssl.SSLContext | None
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"


def load_broker(settings: Settings) -> Broker:
    url = _split(settings.mqtt or "")
    for key, path in settings.files().items():
        if key.startswith("mqtt_") and not (path.is_file() and os.access(path, os.R_OK)):
            raise EdgeError(f"{path}: no such file, or not readable by this user; check {key}")
    return Broker(
        url.hostname or "",
        url.port or _PORTS[url.scheme],
        _tls(url, settings.mqtt_ca_file, settings.mqtt_cert_file, settings.mqtt_key_file),
        user=unquote(url.username) if url.username else None,
        password=_password(url, settings.mqtt_password_file),
    )


def _split(text: str) -> SplitResult:
    try:
        url = urlsplit(text)
        host, _ = (url.hostname or "").encode("idna"), url.port
    except ValueError:
        raise EdgeError(_BAD_URL) from None
    if url.scheme not in _PORTS or not host or url.path.strip("/") or url.query or url.fragment:
        raise EdgeError(_BAD_URL)
    return url


def _password(url: SplitResult, path: Path | None) -> str | None:
    if url.password:
        return unquote(url.password)
    if not path:
        return os.environ.get(PASSWORD_VARIABLE)
    if not url.username:
        raise EdgeError("mqtt_password_file needs a user; write mqtt as mqtts://USER@HOST")
    password = read_text(path, largest_mb=1, advice="check mqtt_password_file").strip("\n")
    if not 0 < len(password) <= _LONGEST_PASSWORD or "\n" in password:
        raise EdgeError(f"{path}: not a password; the file must hold it alone, on one line")
    return password


def _tls(
    url: SplitResult, authority: Path | None, certificate: Path | None, key: Path | None
) -> ssl.SSLContext | None:
    if url.scheme != "mqtts":
        if path := authority or certificate or key:
            raise EdgeError(f"{path}: certificates need TLS; start mqtt with mqtts://")
        return None
    if key and not certificate:
        raise EdgeError(f"{key}: a key needs its certificate; set mqtt_cert_file")
    try:
        context = ssl.create_default_context(cafile=authority)
    except ssl.SSLError as error:
        raise EdgeError(f"{authority}: holds no PEM certificate; check mqtt_ca_file") from error
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password="")  # Without it, OpenSSL asks.
        except ssl.SSLError as error:
            raise EdgeError(
                f"{certificate}: not a PEM client certificate with its own, unencrypted key; "
                "check mqtt_cert_file and mqtt_key_file"
            ) from error
    return context
