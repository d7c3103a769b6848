"""A link to one server that can be made to fail, so that the server itself is never touched."""

import threading
import time
from contextlib import contextmanager, nullcontext
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

FAULTS = ("drop", "503", "login_page", "lose_answers", "cut_answers")
_READS = ("/solr/", "/tickets", "/search")
_FRAMING = ("connection", "keep-alive", "transfer-encoding", "content-length", "host", "expect")


class Proxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.target = f"http://127.0.0.1:{self.server_port}", urlsplit(target).netloc
        self.writes = []  # (time of the answer, method, path)
        self.fault = None  # one of FAULTS
        self._turns, self._writing, self._holds = threading.Condition(), 0, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A killed client hangs up in the middle of anything."""

    @contextmanager
    def held(self):
        """No write passes meanwhile, so that what changes on the server is the caller's own doing."""
        with self._turns:
            self._holds += 1
            self._turns.wait_for(lambda: not self._writing)
        try:
            yield
        finally:
            with self._turns:
                self._holds -= 1
                self._turns.notify_all()

    @contextmanager
    def writing(self, method, path):
        with self._turns:
            self._turns.wait_for(lambda: not self._holds)
            self._writing += 1
        try:
            yield
        finally:
            with self._turns:
                self.writes.append((time.monotonic(), method, path))
                self._writing -= 1
                self._turns.notify_all()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def setup(self):
        super().setup()
        self.upstream = HTTPConnection(self.server.target, timeout=120)

    def finish(self):
        self.upstream.close()
        super().finish()

    def log_message(self, *_):
        pass

    def relay(self):
        body, fault, path = self.body(), self.server.fault, self.path.partition("?")[0]
        write = self.command != "GET" and not any(part in path for part in _READS)
        if fault in ("503", "login_page"):
            return self.answer(503 if fault == "503" else 200, [("Content-Type", "text/html")], b"<html>Wait</html>")
        if fault != "drop":
            with self.server.writing(self.command, path) if write else nullcontext():
                headers = {name: value for name, value in self.headers.items() if name.lower() not in _FRAMING}
                self.upstream.request(self.command, self.path, body or None, headers)
                response = self.upstream.getresponse()
                content = response.read()
        if fault == "drop" or (fault == "lose_answers" and write):
            self.close_connection = True
            return None
        cut = fault == "cut_answers" and path.endswith(("/content", "/children"))
        return self.answer(response.status, response.getheaders(), content, cut)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.exactly(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(self.exactly(int(self.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)

    def exactly(self, size):
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionError
        return data

    def answer(self, status, headers, content, cut=False):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _FRAMING:
                self.send_header(name, value)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection |= cut
