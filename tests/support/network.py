"""A stretch of network between a process and a server, which can be cut."""

import socket
import threading
from contextlib import suppress


class Link:
    """A relay on loopback. While it is cut, nothing arrives and nothing is refused, in either direction."""

    def __init__(self, server):
        self._server_port = server.port
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._whole = threading.Event()
        self._whole.set()
        self._ends = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def route(self, url):
        return url.replace(f":{self._server_port}/", f":{self._listener.getsockname()[1]}/")

    @property
    def is_cut(self):
        return not self._whole.is_set()

    def cut(self):
        self._whole.clear()

    def mend(self, losing_connections=False):
        """After a long partition, what was under way is lost, and not merely late."""
        for end in list(self._ends) if losing_connections else ():
            _hang_up(end)
        self._whole.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=[self._listener.accept()[0]], daemon=True).start()

    def _relay(self, client):
        self._whole.wait()
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._ends |= {client, server}
            answers = threading.Thread(target=self._pass_on, args=[server, client], daemon=True)
            answers.start()
            self._pass_on(client, server)
            answers.join()
            self._ends -= {client, server}

    def _pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                self._whole.wait()
                target.sendall(data)
        self._whole.wait()
        _hang_up(target)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
