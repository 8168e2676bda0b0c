"""A proxy before the tests' S3 server, which sees each request and may spoil it."""

import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import psutil

HANG_UP = "hang up before the store has the request"
LOSE_REPLY = "hang up after the store has acted on it"
CUT_REPLY = "hang up halfway through the reply"


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def is_for(self, command, fragment):
        return self.command == command and fragment in urlsplit(self.path).path

    def sender(self):
        ends = self.client_address, self.server.server_address
        [pid] = {c.pid for c in psutil.net_connections("tcp4") if (c.laddr, c.raddr) == ends}
        if pid is None:  # psutil would take that for this process.
            raise ConnectionAbortedError("the sender has died")
        return psutil.Process(pid)

    def relay(self):
        self.close_connection = True
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):  # The sender may have been killed, or have given up.
            fault = self.server.fault_for(self)
            if isinstance(fault, int):
                self.send_error(fault)
            elif fault != HANG_UP:
                with closing(HTTPConnection(self.server.store)) as store:
                    store.request(self.command, self.path, body, dict(self.headers))
                    self.pass_on(store.getresponse(), fault)

    def pass_on(self, reply, fault):
        content = reply.read()
        if fault != LOSE_REPLY:
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == CUT_REPLY else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def log_message(self, *arguments):
        pass


@contextmanager
def gateway(s3_server, fault_for):
    """Yields its endpoint. `fault_for(request)` gives None, a status, or a way to hang up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Request) as server:
        server.fault_for, server.store = fault_for, urlsplit(s3_server["AWS_ENDPOINT_URL"]).netloc
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
