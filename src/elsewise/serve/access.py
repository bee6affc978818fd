"""The checks that come before a server starts. They import nothing of the extra `serve`."""

import re
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address

from elsewise.core.errors import InputError


def check_installed() -> None:
    if not all(map(find_spec, ("fastapi", "uvicorn"))):
        raise InputError("Serving needs FastAPI and uvicorn.", "Install the extra `serve`: pip install '.[serve]'.")


def check_token(token: object, name: str) -> None:
    if token is not None and not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token)):
        raise InputError(
            f"{name} must be text that a header can hold: letters, digits and signs of ASCII, with no spaces.",
            "secrets.token_urlsafe() makes a good one.",
        )


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    """None for a name."""
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def is_loopback(host: str) -> bool:
    """No name is looked up, since whoever owns one can point it at loopback."""
    address = as_address(host)
    return host.lower() == "localhost" if address is None else address.is_loopback
