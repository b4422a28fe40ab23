"""The processes that run the libraries. Each answers these commands, one a line:

describe                                 versions and, from the C++ worker, the machine's peaks
case WORK SCALAR LAYOUT WIDTH SOURCE     makes the operands, and lists the routes
prepare ROUTE                            sets one up, runs it once and compares the result
time ROUTE SECONDS                       the mean time of a call
export FOLDER                            saves the operands and spadix's result for PyTorch
"""

import json
import os
import signal
import subprocess
from typing import Any

from cases import BenchmarkError


class Worker:
    """Between commands it is stopped, or its idle threads would spin on the cores."""

    def __init__(self, command: list[str], threads: int) -> None:
        self.name = command[-1]
        environment = {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads", **os.environ}
        if threads:
            environment |= {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
        # A stopped process group is hung up when it loses its parent. In one of its own, the worker
        # then ends with this process, and not with the shell that started it.
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            preexec_fn=os.setpgrp,  # noqa: PLW1509 (there are no threads)
        )

    def ask(self, *words: object) -> Any:
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        request = " ".join(map(str, words))
        self.process.send_signal(signal.SIGCONT)
        requests.write(os.fsencode(request + "\n"))
        requests.flush()
        for line in map(os.fsdecode, replies):
            status, _, text = line.rstrip("\n").partition(" ")
            if status == "ok":
                self.process.send_signal(signal.SIGSTOP)
                return json.loads(text)
            if status == "error":
                raise BenchmarkError(text)
        raise BenchmarkError(f"{self.name} ended with status {self.process.wait()} at: {request}")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
