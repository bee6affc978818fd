"""Who may reach the server, and what one request may ask of it. Nothing here imports the extra."""

import re
from importlib.util import find_spec
from ipaddress import IPv4Address, IPv6Address, ip_address

from elsewise.core.errors import InputError

BODY_BYTES = 2_000_000
ROWS_TO_PREDICT = 1_000
ROWS_TO_EXPLAIN = 100
ANSWERS = REASONS = 20  # per row
RULES = 50  # in one request, since compiling them does not watch the clock
FEATURES = 50  # whose turning points one request may ask for
SECONDS = 30.0  # from a request's arrival, so its wait counts too
PAGE_OPTIONS, PAGE_REASONS = 3, 4  # that the page shows of a case
WAITING = 32  # in each queue, beyond the requests that are being served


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
