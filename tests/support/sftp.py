"""An SFTP server in this process, which serves one folder to one user."""

import os
import socket
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from threading import Thread

import paramiko

USER, PASSWORD = "operator", "testing"


class _Login(paramiko.ServerInterface):
    def check_auth_password(self, *login):
        return paramiko.AUTH_SUCCESSFUL if login == (USER, PASSWORD) else paramiko.AUTH_FAILED

    def check_channel_request(self, *_):
        return paramiko.OPEN_SUCCEEDED


def _on_paths(count):
    """An operation whose first arguments are paths. A folder named `locked` cannot be entered."""

    def decorate(operation):
        @wraps(operation)
        def serve(self, *given):
            if operation.__name__ == "list_folder" and given[0].endswith("/locked"):
                return paramiko.SFTP_PERMISSION_DENIED
            paths = (self.root / self.canonicalize(name).lstrip("/") for name in given[:count])
            try:
                result = operation(self, *paths, *given[count:])
            except OSError as error:
                return paramiko.SFTPServer.convert_errno(error.errno)
            return paramiko.SFTP_OK if result is None else result

        return serve

    return decorate


class _Files(paramiko.SFTPServerInterface):
    def __init__(self, server, root):
        self.root = root

    @_on_paths(1)
    def list_folder(self, path):
        return [
            paramiko.SFTPAttributes.from_stat(each.stat(), each.name) for each in path.iterdir()
        ]

    @_on_paths(1)
    def stat(self, path):
        return paramiko.SFTPAttributes.from_stat(path.stat())

    @_on_paths(1)
    def open(self, path, flags, attributes):
        handle = paramiko.SFTPHandle(flags)
        file = path.open("wb" if flags & os.O_WRONLY else "rb")
        handle.readfile = handle.writefile = file
        handle.stat = lambda: paramiko.SFTPAttributes.from_stat(os.fstat(file.fileno()))
        return handle

    @_on_paths(1)
    def mkdir(self, path, attributes):
        path.mkdir()

    @_on_paths(1)
    def remove(self, path):
        path.unlink()

    @_on_paths(2)
    def posix_rename(self, old, new):
        old.replace(new)


@contextmanager
def sftp_server(root: Path):
    """Gives its URL, with the user and the port."""
    key, transports = paramiko.ECDSAKey.generate(), []

    def accept():
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                transports.append(transport := paramiko.Transport(connection))
                transport.add_server_key(key)
                transport.set_subsystem_handler("sftp", paramiko.SFTPServer, _Files, root)
                transport.start_server(server=_Login())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=accept, daemon=True).start()
        yield f"sftp://{USER}@127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)
    for transport in transports:
        transport.close()
