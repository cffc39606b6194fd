"""A model hub on the loopback interface, which can be told to misbehave."""

import hashlib
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

REPOSITORY = "owner/model"


@dataclass
class Request:
    method: str
    path: str
    range: str | None
    authorization: str | None


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def send_content(self, content, headers):
        fault = self.server.hub.faults.pop(0) if self.command == "GET" and self.server.hub.faults else None
        if fault == "busy":
            return self.answer(503, body=b"<html>Busy</html>")
        if fault == "changed":
            content, headers = content[::-1], headers | {"ETag": '"changed"'}
        start = 0 if fault == "no ranges" else int(self.headers.get("Range", "bytes=0-")[6:-1])
        body = content[start:]
        half = body[: len(body) // 2]
        headers |= {"Content-Length": len(body)}
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        if fault == "wrong range":
            headers["Content-Range"] = f"bytes {start + 1}-{len(content) - 1}/{len(content)}"
        damaged = {"cut": half, "stall": half, "nothing": b"", "garbled": body[::-1]}
        self.answer(206 if start else 200, headers, damaged.get(fault, body))
        if fault == "stall":
            self.server.hub.closed.wait()

    def do_GET(self):
        hub = self.server.hub
        request = Request(
            self.command, unquote(self.path), self.headers["Range"], self.headers["Authorization"]
        )
        self.server.requests.append(request)
        if hub.is_silent:
            return hub.closed.wait()
        if self.server is hub.storage:
            return self.send_content(hub.files[request.path[1:]], {"ETag": '"of-the-storage"'})

        repository, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = map(unquote, rest.partition("/"))
        if repository == "owner/old-name":
            return self.answer(307, {"Location": f"/{REPOSITORY}/resolve/{rest}"})
        if repository != REPOSITORY:
            return self.answer(
                401, {"X-Error-Code": "GatedRepo" if "gated" in repository else "RepoNotFound"}
            )
        if revision not in ("main", "refs/pr/1", hub.commit):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        headers = {"X-Repo-Commit": hub.commit}
        if name not in hub.files:
            return self.answer(404, headers | {"X-Error-Code": "EntryNotFound"})

        content = hub.files[name]
        if name.endswith(".safetensors"):
            headers |= {
                "X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
                "Location": f"{hub.address_of(hub.storage)}/{name}",
            }
            return self.answer(302, headers)
        git_id = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        self.send_content(content, headers | {"ETag": hub.etag or f'W/"{git_id}"'})

    do_HEAD = do_GET


class FakeHub:
    """Like the real one, it serves small files itself and redirects to another server for weights."""

    def __init__(self, files, tls=None):
        self.files = files
        self.commit = "a" * 40
        self.etag = None
        self.faults = []  # One for each of the next transfers.
        self.is_silent = False  # Whether it takes requests and never answers.
        self.closed = threading.Event()
        self.scheme = "https" if tls else "http"
        self.front, self.storage = self.start(tls), self.start(tls)
        self.endpoint = self.address_of(self.front)

    def start(self, tls):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub, server.requests = self, []
        server.handle_error = lambda *_: None  # Clients hang up on purpose.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    def address_of(self, server):
        return f"{self.scheme}://127.0.0.1:{server.server_port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        for server in self.front, self.storage:
            server.shutdown()
            server.server_close()
