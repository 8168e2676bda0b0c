"""Addresses by which a browser that shows the page reaches the results and their sources."""

import posixpath
from urllib.parse import quote, urlsplit

from pipelines.storage import Store


def is_location(key: str) -> bool:
    """Another tool's result is recorded by its full location."""
    return key.startswith("/") or "://" in key


def link_to_result(output: Store, key: str) -> str | None:
    return link_to(output, output.beside(key)) if is_location(key) else f"./{quote(key)}"


def link_to(output: Store, place: Store) -> str | None:
    """Relative where both lie on one disk or in one bucket, so that they can be served or moved."""
    (home, start), (there, path) = _split(output), _split(place)
    if home == there:
        return f"./{quote(posixpath.relpath(path, start))}"
    protocol, endpoint, bucket = there
    if not protocol:
        return f"file://{quote(path)}"
    if protocol not in ("s3", "s3a"):
        return None
    server = urlsplit(endpoint or "")
    if server.scheme in ("http", "https"):
        return f"{server.scheme}://{server.netloc.rpartition('@')[2]}/{quote(bucket + path)}"
    return f"https://{quote(bucket)}.s3.amazonaws.com{quote(path)}"


def _split(store: Store) -> tuple[tuple[str, str | None, str], str]:
    """The protocol, endpoint and bucket, and the path in that."""
    if store.url.startswith("/"):
        return ("", None, ""), store.url
    protocol, _, rest = store.url.partition("://")
    bucket, _, path = rest.partition("/")
    client = store.options.get("client_kwargs", {})
    endpoint = store.options.get("endpoint_url") or client.get("endpoint_url")
    return (protocol, endpoint, bucket), f"/{path}"
