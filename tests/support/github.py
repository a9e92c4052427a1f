"""A loopback server that keeps pull request comments as GitHub's REST API documents it."""

import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

TOKEN = "dummy-github-token"
BOT = "github-actions[bot]"
_PREFIX = "/api/v3"


@dataclass
class Fault:
    """Answers the next request of one method. With `lands`, the request takes effect first."""

    method: str
    status: int | None
    """None hangs up."""
    headers: dict = field(default_factory=dict)
    message: str = ""
    lands: bool = False


@dataclass
class State:
    url: str = ""
    login: str = BOT
    read_only: bool = False
    comments: list = field(default_factory=list)
    pulls: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    link_root: str | None = None

    def add(self, body, login, number=7):
        comment = {"id": 1000 + len(self.comments), "body": body, "user": {"login": login}, "number": number}
        self.comments.append(comment)
        return comment

    def answer(self, method, path, query, content):
        if method != "GET" and self.read_only:
            return 403, {"message": "Resource not accessible by integration"}, {"x-ratelimit-remaining": "999"}
        if len(content.get("body", "")) > 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}, {}
        if path == "/user":
            return (403, {}, {}) if self.login == BOT else (200, {"login": self.login}, {})
        if path == "/repos/owner/name/pulls":
            return 200, [pull for pull in self.pulls if pull["head"]["label"] == query["head"]], {}
        if match := re.fullmatch(r"/repos/owner/name/issues/(\d+)/comments", path):
            if method == "POST":
                return 201, self.add(content["body"], self.login, int(match[1])), {}
            return self._page([each for each in self.comments if each["number"] == int(match[1])], path, query)
        for comment in self.comments:
            if method == "PATCH" and path == f"/repos/owner/name/issues/comments/{comment['id']}":
                comment["body"] = content["body"]
                return 200, comment, {}
        return 404, {"message": "Not Found"}, {}

    def _page(self, items, path, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.link_root or self.url}{path}?per_page={size}&page={page + 1}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        state, url = self.server.state, urlsplit(self.path)
        content = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        state.requests.append((self.command, url.path))
        request = self.command, url.path.removeprefix(_PREFIX), dict(parse_qsl(url.query)), content
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._send(401, {"message": "Bad credentials"}, {})
        elif not url.path.startswith(_PREFIX):
            self._send(404, {}, {})
        elif state.faults and state.faults[0].method == self.command:
            fault = state.faults.pop(0)
            if fault.lands:
                state.answer(*request)
            if fault.status:
                self._send(fault.status, {"message": fault.message}, fault.headers)
        else:
            self._send(*state.answer(*request))

    do_POST = do_PATCH = do_GET

    def _send(self, status, content, headers):
        body = json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve():
    """Under a path, as on GitHub Enterprise Server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.state = State(url=f"http://127.0.0.1:{server.server_port}{_PREFIX}")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.state
        finally:
            server.shutdown()
