"""Where the view listens, and which requests it answers."""

import errno
import ipaddress
import re
import socket

from firmware_config.errors import EdgeError
from firmware_config.settings import default_name

_LOOPBACK = "127.0.0.1"
_HOST = r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))"
_LOCAL_DOMAINS = ("", ".local", ".lan", ".home.arpa", ".internal")  # Nobody can register these.


def parse_address(view: int | str) -> tuple[str, int]:
    found = re.fullmatch(rf"(?:{_HOST}:)?(?P<port>\d{{1,5}})", str(view).lower(), re.ASCII)
    if not found or int(found["port"]) > 65535:
        raise EdgeError(
            f"view: {view!r} is not PORT or HOST:PORT; write 8080, or 0.0.0.0:8080 to let other "
            "machines see the page"
        )
    return found["ipv6"] or found["name"] or _LOOPBACK, int(found["port"])


def listen_on(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = {
            errno.EADDRINUSE: "it is in use, perhaps by another view; choose another port",
            errno.EACCES: "only root may; choose a port above 1023",
        }.get(error.errno or 0, "give an address of this machine, or 0.0.0.0 for all of them")
        raise EdgeError(f"view: cannot listen on port {port} of {host}: {cause}") from error


def page_url(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = default_name()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def names_this_machine(host_header: str, listening_host: str) -> bool:
    """A site can point a name of its own at this machine (DNS rebinding), and then read from it
    as from itself. It cannot do that with an address, or with a name that it does not own.
    """
    found = re.fullmatch(rf"{_HOST}(?::\d+)?", host_header.lower(), re.ASCII)
    if not found:
        return False
    name = found["ipv6"] or found["name"]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        own = [default_name().lower() + domain for domain in _LOCAL_DOMAINS]
        return name in ("localhost", listening_host, socket.gethostname().lower(), *own)
    return True
