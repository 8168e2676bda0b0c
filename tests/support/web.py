"""A web server that wants a secret, and a search for that secret in all that is stored."""

import base64
import gzip
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pyarrow.parquet as pq

SECRET = "swordfish"


class Guarded(SimpleHTTPRequestHandler):
    def send_head(self):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if login.decode() == f"me:{SECRET}" or self.path.endswith(f"?sig={SECRET}"):
            return super().send_head()
        return self.send_error(401)

    def log_message(self, *arguments):
        pass


@contextmanager
def web_server(folder):
    """Yields its host and port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Guarded, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def holding(store, secret=SECRET):
    """The keys of the files that hold it, in the open or compressed."""
    return [key for key in store.list() if secret.encode() in _unpacked(store.read(key))]


def _unpacked(data):
    if data.startswith(b"PAR1"):
        table = pq.read_table(pa.BufferReader(data))
        return f"{table.to_pylist()} {table.schema.metadata}".encode()
    packed = re.findall(rb'\.packed = "([^"]*)"', data)
    return b"".join([data, *(gzip.decompress(base64.b64decode(each)) for each in packed)])
