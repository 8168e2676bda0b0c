"""S3, where s3fs alone would spend more requests, time or memory, or wait without end."""

import math
import mimetypes
import os
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from fsspec.asyn import sync
from fsspec.exceptions import FSTimeoutError

from pipelines.storage.spliced import Spliced
from pipelines.storage.store import Store, Stored, version_of

_DOWNLOADS = 4
_PART_BYTES, _PARTS_AT_ONCE, _MOST_PARTS = 16 * 2**20, 4, 10_000
_LISTINGS_AT_ONCE = 10  # The size of the client's pool of connections.
_UPLOAD_SECONDS = (30, 60, 120)  # For each try, beside the time that the bytes take.
_SLOWEST_BYTES_PER_SECOND = 250_000
_CONDITION_FAILED = {"PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"}


def usual_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """The driver's AWS variables as options, since workers do not inherit its environment."""
    retries = {"retries": {"mode": "standard", "max_attempts": 3}}
    options: dict[str, Any] = {"max_concurrency": 1, "config_kwargs": retries}
    client = given.get("client_kwargs", {})
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if endpoint and "endpoint_url" not in client:
        options["endpoint_url"] = endpoint
    own_login = {"anon", "key", "username", "profile", "aws_access_key_id"} & {*given, *client}
    if "AWS_ACCESS_KEY_ID" in os.environ and not own_login:
        options["key"] = os.environ["AWS_ACCESS_KEY_ID"]
        options["secret"] = os.environ.get("AWS_SECRET_ACCESS_KEY")
        options["token"] = os.environ.get("AWS_SESSION_TOKEN")
    return options


class _Query(NamedTuple):
    prefix: str
    after: str = ""
    """The last key that is known already."""
    by_folder: bool = False
    token: str | None = None

    @property
    def arguments(self) -> dict[str, str]:
        # With a delimiter, S3 would leave out the folder that holds the key to start after.
        after = self.after if self.after.startswith(self.prefix) else ""
        way = {"Delimiter": "/"} if self.by_folder else {"StartAfter": after}
        way |= {"ContinuationToken": self.token or ""}
        return {"Prefix": self.prefix} | {name: value for name, value in way.items() if value}


def _has_large_folders(prefix: str, entries: list[Any]) -> bool:
    """Small folders would each cost a request, where a flat listing takes many in one page."""
    keys = [entry["Key"][len(prefix) :] for entry in entries]
    heads = {"".join(key.partition("/")[:2]) for key in keys}
    is_sorted = keys == sorted(keys)  # S3's directory buckets list in no order.
    return is_sorted and 0 < len(heads) <= 2 and all(head.endswith("/") for head in heads)


class S3Store(Store):
    protocols = ("s3", "s3a")

    @classmethod
    def _at(cls, protocol: str, path: str, options: dict[str, Any]) -> Store:
        return super()._at(protocol, path, usual_options(options) | options)

    def filesystem(self) -> Any:
        return _tuned(super().filesystem())

    def abort_uploads(self, folder: str) -> None:
        bucket, prefix = self._folder()
        with suppress(OSError):  # Listing uploads is a right of its own.
            found = self._call("list_multipart_uploads", Bucket=bucket, Prefix=f"{prefix}{folder}/")
            for upload in found.get("Uploads", ()):
                key, number = upload["Key"], upload["UploadId"]
                self._call("abort_multipart_upload", Bucket=bucket, Key=key, UploadId=number)

    def _walk(self, folder: str) -> Iterator[tuple[str, Stored]]:
        """A page at a time, since `find` holds a kilobyte for each key; large folders at once."""
        prefix = self._folder()[1]
        with ThreadPoolExecutor(_LISTINGS_AT_ONCE) as pool:
            waiting = deque([_Query(f"{prefix}{folder}/" if folder else prefix)])
            asked: deque[Future[tuple[list[Any], list[_Query]]]] = deque()
            while waiting or asked:
                while waiting and len(asked) < _LISTINGS_AT_ONCE:
                    asked.append(pool.submit(self._page, waiting.popleft()))
                entries, queries = asked.popleft().result()
                waiting += queries
                for entry in entries:
                    if not entry["Key"].endswith("/"):
                        yield entry["Key"][len(prefix) :], Stored(version_of(entry), entry["Size"])

    def _page(self, query: _Query) -> tuple[list[Any], list[_Query]]:
        """A page's objects, and what is left to ask."""
        page = self._call("list_objects_v2", Bucket=self._folder()[0], **query.arguments)
        entries = [entry for entry in page.get("Contents", ()) if entry["Key"] > query.after]
        folders = (each["Prefix"] for each in page.get("CommonPrefixes", ()))
        queries = [_Query(f, query.after) for f in folders if f >= query.after[: len(f)]]
        if not page.get("IsTruncated"):
            return entries, queries
        if not (query.token or query.by_folder) and _has_large_folders(query.prefix, entries):
            return entries, [_Query(query.prefix, entries[-1]["Key"], by_folder=True)]
        return entries, [*queries, query._replace(token=page["NextContinuationToken"])]

    def _fetch(self, key: str) -> tuple[bytes, str]:
        """One request gives both. A body that breaks off is asked for again."""
        for _ in range(_DOWNLOADS):
            reply = self._call("get_object", **self._address(key))
            with suppress(Exception):
                return sync(self.filesystem().loop, _whole, reply["Body"]), version_of(reply)
        raise ConnectionError("the download keeps breaking off")

    def _put(self, key: str, data: bytes, **conditions: str) -> str:
        return version_of(self._send("put_object", data, self._new_object(key) | conditions))

    def _upload(self, key: str, file: Spliced) -> str:
        """In parts, several at once. Nothing shows until the last has come."""
        started = self._call("create_multipart_upload", **self._new_object(key))
        upload = self._address(key) | {"UploadId": started["UploadId"]}
        size = max(_PART_BYTES, math.ceil(file.size / _MOST_PARTS))

        def send(part: int) -> dict[str, Any]:
            number = {"PartNumber": part + 1}
            reply = self._send("upload_part", file.read(part * size, size), upload | number)
            return number | {"ETag": reply["ETag"]}

        try:
            with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
                parts = {"Parts": list(pool.map(send, range(math.ceil(file.size / size))))}
            self._call("complete_multipart_upload", MultipartUpload=parts, **upload)
        except BaseException:
            with suppress(Exception):  # Else the next run drops the parts.
                self._call("abort_multipart_upload", **upload)
            raise
        return self._stat(key).version

    def _send(self, operation: str, data: bytes, request: Mapping[str, Any]) -> Any:
        """The client's own timeouts start only once the store has taken the whole body."""
        for seconds in _UPLOAD_SECONDS:
            timeout = seconds + len(data) / _SLOWEST_BYTES_PER_SECOND
            with suppress(FSTimeoutError):
                return self._call(operation, Body=data, timeout=timeout, **request)
        raise TimeoutError("the store does not answer")

    def _new_object(self, key: str) -> dict[str, str]:
        kind = mimetypes.guess_type(key)[0] or "application/octet-stream"  # For browsers.
        return self._address(key) | {"ContentType": kind}

    def _swap(self, key: str, data: bytes, version: str | None) -> str:
        condition = {"IfMatch": f'"{version}"'} if version else {"IfNoneMatch": "*"}
        try:
            return self._put(key, data, **condition)
        except OSError as error:
            code = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
            if code in _CONDITION_FAILED:
                raise FileExistsError from error
            raise

    def _call(self, operation: str, **arguments: Any) -> Any:
        return self.filesystem().call_s3(operation, **arguments)

    def _address(self, key: str) -> dict[str, str]:
        bucket, _, path = self.locate(key).partition("://")[2].partition("/")
        return {"Bucket": bucket, "Key": path}

    def _folder(self) -> tuple[str, str]:
        bucket, path = self._address("").values()
        return bucket, f"{path}/" if path else ""


async def _whole(body: Any) -> bytes:
    async with body:
        return await body.read()


@cache
def _tuned(filesystem: Any) -> Any:
    from botocore.handlers import add_expect_header

    # Waiting for "100 Continue" costs each write a round trip, and has no timeout.
    filesystem.s3.meta.events.unregister("before-call.s3", add_expect_header)
    # The general parser of dates takes more than half of a listing's time.
    parsers = filesystem.session.get_component("response_parser_factory")
    parsers.set_parser_defaults(timestamp_parser=_parse_time)
    return filesystem


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from botocore.utils import parse_timestamp

        return parse_timestamp(text)
