"""GitHub's REST API, as far as a comment needs it: paging, rate limits and worded errors."""

import re
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

import requests

from storeload.errors import InputError
from storeload.report.document import printable

ATTEMPTS = 4
_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 300
_UNSTATED_WAIT_SECONDS = 60  # What GitHub asks for when a rate limit names no time.
_MOST_PAGES = 100


class Forbidden(InputError):
    """The token lacks a permission."""


class NotFound(InputError):
    pass


class Unanswered(InputError):
    """The request may or may not have taken effect."""


class GitHub:
    def __init__(self, api_url: str, token: str) -> None:
        if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", api_url):
            raise InputError("GITHUB_API_URL is not a plain URL. Write it like https://github.example.com/api/v3")
        if not re.fullmatch(r"[!-~]+", token):
            raise InputError("GITHUB_TOKEN holds spaces or other characters that no token has. Set it again.")
        self._root = api_url.rstrip("/")
        self._token = token
        self._waited = 0.0

    def get(self, path: str) -> Any:
        return self._json(self._send("GET", self._root + path))

    def write(self, method: str, path: str, content: Mapping[str, str]) -> Any:
        return self._json(self._send(method, self._root + path, content))

    def items(self, path: str, **query: str) -> Iterator[dict[str, Any]]:
        url, parameters = self._root + path, {**query, "per_page": "100"}
        for _ in range(_MOST_PAGES):
            response = self._send("GET", url, query=parameters)
            page = self._json(response)
            if not isinstance(page, list) or not all(isinstance(item, dict) for item in page):
                raise self._foreign()
            yield from page
            if "next" not in response.links:
                return
            url, parameters = response.links["next"]["url"], {}
            if not url.startswith(f"{self._root}/"):
                raise InputError(f"the next page is not under {self._root}, so it gets no token. Check GITHUB_API_URL.")
        raise InputError(f"{path} has more than {_MOST_PAGES} pages. Open a new pull request.")

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise self._foreign() from None

    def _foreign(self) -> InputError:
        return InputError(f"{self._root} does not answer like GitHub's API. On Enterprise Server it ends in /api/v3.")

    def _send(
        self, method: str, url: str, content: Mapping[str, str] | None = None, query: Mapping[str, str] | None = None
    ) -> requests.Response:
        """A POST that gets no clear answer is not sent again, since it may have landed."""
        failures = 0
        while True:
            try:
                response = self._send_once(method, url, content, query)
            except Unanswered:
                failures += 1
                if method == "POST" or failures == ATTEMPTS:
                    raise
                time.sleep(2 ** (failures - 1))
                continue
            wait = _rate_limit_wait(response)
            if wait is None:
                return _checked(response)
            self._wait(wait)

    def _send_once(
        self, method: str, url: str, content: Mapping[str, str] | None, query: Mapping[str, str] | None
    ) -> requests.Response:
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "storeload"}
        try:
            response = requests.request(
                method, url, params=query, json=content, headers=headers, auth=self._sign, timeout=_TIMEOUT_SECONDS
            )
        except requests.RequestException as error:
            raise Unanswered(
                f"no answer from {self._root} ({type(error).__name__}). Check GITHUB_API_URL and the network."
            ) from None
        if response.request.method != method:  # After a 301 or 302, a write is sent on as a GET, which succeeds.
            raise InputError("GitHub redirected the comment, which was not sent. Check --repo and GITHUB_API_URL.")
        if response.status_code >= 500:
            raise Unanswered(f"{self._root} answered {response.status_code}. Try again later.")
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Given as `auth`, because a plain header would lose to a .netrc file."""
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _wait(self, seconds: float) -> None:
        self._waited += seconds
        if self._waited > _LONGEST_WAIT_SECONDS:
            raise InputError(
                f"GitHub's rate limit would take over {_LONGEST_WAIT_SECONDS} s of waiting. "
                f"Try again in {seconds:.0f} s."
            )
        print(f"storeload: GitHub's rate limit was reached; waiting {seconds:.0f} s.", file=sys.stderr)
        time.sleep(seconds)


def _rate_limit_wait(response: requests.Response) -> float | None:
    """None unless this is a rate limit, which may be a 403 or a 429."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return max(int(after), 1)
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return _UNSTATED_WAIT_SECONDS if response.status_code == 429 or "rate limit" in response.text else None


def _checked(response: requests.Response) -> requests.Response:
    if response.ok:
        return response
    if response.status_code == 401:
        raise InputError("GitHub refused the token (401). Check GITHUB_TOKEN.")
    if response.status_code == 403 and "is locked" in response.text:
        raise InputError("the pull request's conversation is locked, so it takes no comment. Unlock it.")
    if response.status_code == 403:
        raise Forbidden("GitHub refused the request (403). Give the token the pull-requests: write permission.")
    if response.status_code == 404:
        raise NotFound("GitHub found nothing there (404). Check --repo and --pr, and that the token may see them.")
    raise InputError(f"GitHub answered {response.status_code}: {printable(response.text)[:300]}")
