"""Runs a program that may crash, hang or write without end."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

MOST_OUTPUT = 32 << 20
CUT_SHORT = "stopped at the time limit"

# Once it is set, every deadline has passed.
interrupted = threading.Event()


def has_passed(deadline: float) -> bool:
    return interrupted.is_set() or time.monotonic() >= deadline


@dataclass
class Ending:
    output: str
    status: int | None  # None if it was stopped
    is_late: bool  # it was stopped at the deadline, through no fault of its own

    def __str__(self) -> str:
        if self.status is None:
            return CUT_SHORT if self.is_late else "timed out"
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def watch(
    process: subprocess.Popen[bytes], output: IO[bytes], deadline: float, patience: float
) -> None:
    size, heard = 0, time.monotonic()
    while not has_passed(deadline) and size < MOST_OUTPUT and time.monotonic() - heard < patience:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
            return
        if size_of(output) > size:
            size, heard = size_of(output), time.monotonic()


def stop(process: subprocess.Popen[bytes]) -> None:
    """With its group, which holds what it has started. One stuck in a driver is left behind."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)


def run_child(
    command: list[str], environment: dict[str, str], deadline: float, patience: float
) -> Ending:
    """It is stopped at the deadline, or once it has written nothing for `patience` seconds."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            return Ending(f"{error}\n", 127, False)
        try:
            watch(process, output, deadline, patience)
            status = process.poll()
            is_late = status is None and has_passed(deadline)
        finally:
            stop(process)
        output.seek(0)
        return Ending(output.read(MOST_OUTPUT).decode(errors="replace"), status, is_late)
