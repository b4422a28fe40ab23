"""The processes that run the libraries. Each answers these commands, one a line:

describe                                 versions and, from the C++ worker, the machine's peaks
case WORK SCALAR LAYOUT WIDTH SOURCE     makes the operands, and lists the routes
prepare ROUTE                            sets one up, runs it once and compares the result
time ROUTE SECONDS                       the mean time of a call
export FOLDER                            saves the operands and spadix's result for a peer
check FOLDER                             judges the answer to a system that a peer has left there

A peer's worker takes a case as JSON, or if it solves, as WORK SOURCE FOLDER.
"""

import json
import math
import os
import select
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cases import BenchmarkError


class WorkerError(BenchmarkError):
    """A worker refused a command, crashed or hung."""


class OutOfTime(Exception):
    """The run has reached its time limit."""


@dataclass(frozen=True)
class Limits:
    patience: float = math.inf  # the seconds that one answer may take
    deadline: float = math.inf  # by time.monotonic


class Worker:
    """Its process starts with the first command, and again with the first after a failure: an
    error on a GPU spoils every later call of that process."""

    def __init__(self, name: str, command: list[str], limits: Limits) -> None:
        self.name = name
        self.command = command
        self.limits = limits
        self.threads = 0  # 0 leaves it to the environment
        self.keeps_memory = False
        # Stops it between commands, or its idle threads would spin on another worker's cores.
        self.takes_turns = False
        # mpiexec passes the end of its input on to its ranks, but not a kill.
        self.is_launcher = False
        self.process: subprocess.Popen[bytes] | None = None
        self.unread = b""

    def use_threads(self, threads: int) -> None:
        if threads != self.threads:
            self.close()
            self.threads = threads

    def keep_memory(self, keeps: bool) -> None:
        """Whether glibc keeps freed memory, so that a large temporary costs no page faults."""
        if keeps != self.keeps_memory:
            self.close()
            self.keeps_memory = keeps

    def start(self) -> subprocess.Popen[bytes]:
        environment = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", **os.environ}
        if self.threads:
            environment |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        if self.keeps_memory:
            environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
        if self.is_launcher:  # it binds the ranks, and each is one thread
            environment |= {"OMP_NUM_THREADS": "1", "OMP_PROC_BIND": "false"}
        # A stopped process group is hung up when it loses its parent. In one of its own, the worker
        # then ends with this process, and not with the shell that started it.
        return subprocess.Popen(
            self.command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            preexec_fn=os.setpgrp,  # noqa: PLW1509 (there are no threads)
        )

    def ask(self, *words: object, may_be_slow: bool = False) -> Any:
        process = self.process = self.process or self.start()
        assert process.stdin
        request = " ".join(map(str, words))
        if self.takes_turns:
            process.send_signal(signal.SIGCONT)
        with suppress(BrokenPipeError):  # reading will tell how it ended
            process.stdin.write(os.fsencode(request + "\n"))
        patience = math.inf if may_be_slow else self.limits.patience
        end = min(time.monotonic() + patience, self.limits.deadline)
        while (line := self.read_line(process, end)) is not None:
            status, _, text = line.partition(" ")
            if status == "ok":
                if self.takes_turns:
                    process.send_signal(signal.SIGSTOP)
                return json.loads(text)
            if status == "error":
                self.close()
                raise WorkerError(text)
        self.close()
        if time.monotonic() < end:
            raise WorkerError(f"{self.name} ended with status {process.returncode} at: {request}")
        if end == self.limits.deadline:
            raise OutOfTime
        raise WorkerError(f"{self.name} timed out after {patience:g} s at: {request}")

    def read_line(self, process: subprocess.Popen[bytes], end: float) -> str | None:
        """None if the process ends first, or the time."""
        assert process.stdout
        while b"\n" not in self.unread:
            left = end - time.monotonic()
            if left <= 0:
                return None
            if select.select([process.stdout], [], [], min(left, 60))[0]:
                if not (more := process.stdout.read(1 << 16)):
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(1)  # for its own status
                    return None
                self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return os.fsdecode(line)

    def close(self) -> None:
        process, self.process, self.unread = self.process, None, b""
        if process:
            assert process.stdin and process.stdout
            process.stdin.close()
            if self.is_launcher:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(2)
            process.kill()
            process.stdout.close()
            with suppress(subprocess.TimeoutExpired):  # it may be stuck in a GPU's driver
                process.wait(5)
