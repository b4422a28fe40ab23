"""The loop of a worker in Python. workers.py lists the commands."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from typing import Protocol


class Session(Protocol):
    """One case."""

    names: list[str]  # of the routes
    calls: dict[int, Callable[[], object]]  # of those that are prepared

    def prepare(self, index: int) -> object: ...


def seconds_per_call(call: Callable[[], object], least: float) -> float:
    start = time.perf_counter()
    calls = 0
    while calls == 0 or time.perf_counter() - start < least:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


def serve(versions: Mapping[str, object], open_case: Callable[[str], Session]) -> None:
    session = None
    for line in sys.stdin:
        command, _, rest = line.strip().partition(" ")
        reply: object
        if command == "describe":
            reply = versions
        elif command == "case":
            session = open_case(rest)
            reply = session.names
        else:
            assert session
            route, _, seconds = rest.partition(" ")
            if command == "prepare":
                reply = session.prepare(int(route))
            else:
                reply = seconds_per_call(session.calls[int(route)], float(seconds))
        print("ok", json.dumps(reply), flush=True)
