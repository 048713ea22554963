"""The retail service over HTTP: `python -m examples.retail.service path/to/db.json`.

Its routes come from openapi.yaml. It checks no identity: that is the job of reach.yaml.
"""

import argparse
import json
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import yaml
from aiohttp import web

from examples.retail.store import Refused, Store

DESCRIPTION = Path(__file__).with_name("openapi.yaml")


@dataclass(frozen=True)
class Entry:
    """A write request that reached the commit point, even a repeat that the store refused or absorbed."""

    tool: str
    arguments: dict
    applied: bool
    at: float


@cache
def operations():
    """Each tool's method and path."""
    paths = yaml.safe_load(DESCRIPTION.read_text(encoding="utf-8"))["paths"]
    return {
        operation["operationId"]: (method.upper(), path)
        for path, methods in paths.items()
        for method, operation in methods.items()
    }


def is_write(tool):
    return operations()[tool][0] != "GET"


class RetailService:
    def __init__(self, database):
        self.store = Store(database)
        self.journal = []
        self.requests = []
        """The tool and arguments of every request, reads included."""
        self._answers_by_key = {}

    def app(self):
        app = web.Application()
        for tool, (method, path) in operations().items():
            app.router.add_route(method, path, partial(self._handle, tool))
        return app

    def answer(self, tool, arguments, *, idempotency_key=None):
        """The HTTP status and body."""
        self.requests.append((tool, arguments))
        if not is_write(tool):
            return self._run(tool, arguments)
        if idempotency_key in self._answers_by_key:
            request, answer = self._answers_by_key[idempotency_key]
            return (
                answer if request == (tool, arguments) else (422, {"error": "That key was another request's"})
            )
        status, body = self._run(tool, arguments)
        self.journal.append(Entry(tool, arguments, applied=status == 200, at=time.time()))
        if idempotency_key is not None:
            self._answers_by_key[idempotency_key] = (tool, arguments), (status, body)
        return status, body

    def list_changes(self, user_id, **about):
        return [
            {"tool": entry.tool, "arguments": entry.arguments, "at": entry.at}
            for entry in self.journal
            if entry.applied
            and about.items() <= entry.arguments.items()
            and self._is_theirs(entry, user_id, about)
        ]

    def _is_theirs(self, entry, user_id, about):
        if "order_id" in entry.arguments:
            return self.store.get_order_details(entry.arguments["order_id"])["user_id"] == user_id
        # A transfer names no customer, so only its own summary finds it.
        return entry.arguments.get("user_id") == user_id or "summary" in about

    def _run(self, tool, arguments):
        try:
            return 200, getattr(self if tool == "list_changes" else self.store, tool)(**arguments)
        except Refused as refusal:
            return refusal.status, {"error": str(refusal)}

    async def _handle(self, tool, request):
        body = await request.json() if request.body_exists else {}
        arguments = {**request.query, **body, **request.match_info}
        status, answer = self.answer(tool, arguments, idempotency_key=request.headers.get("Idempotency-Key"))
        return web.json_response(answer, status=status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path, help="db.json of tau2-bench's retail domain; it is only read")
    parser.add_argument("--port", type=int, default=8790)
    options = parser.parse_args()
    service = RetailService(json.loads(options.database.read_bytes()))
    web.run_app(service.app(), host="127.0.0.1", port=options.port)
