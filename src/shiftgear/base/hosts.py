"""Telling this machine's addresses from others."""

from urllib.parse import urlsplit


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    numeric = host.replace(".", "").isdigit()
    return host in ("localhost", "::1") or (numeric and host.startswith("127."))
