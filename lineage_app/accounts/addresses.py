"""Where a request comes from."""

from contextlib import suppress
from ipaddress import IPv6Address, ip_address, ip_network

from django.conf import settings
from django.http import HttpRequest


def client_address(request: HttpRequest) -> str:
    """Returns the client's IP address, or its /64 network, since one IPv6 client has all of that."""
    # Each proxy adds the address that it was called from. Whatever comes before those is the client's own word.
    chain = [*filter(None, request.headers.get("X-Forwarded-For", "").split(",")), request.META.get("REMOTE_ADDR", "")]
    written = chain[-1 - settings.TIEOUT_PROXIES :][0].strip()
    if written.startswith("[") or written.count(":") == 1:  # Azure's gateway adds the port
        written = written.rpartition(":")[0].strip("[]")
    with suppress(ValueError):
        if isinstance(address := ip_address(written), IPv6Address):
            return str(address.ipv4_mapped or ip_network((int(address), 64), strict=False))
        return str(address)
    return "unknown"
