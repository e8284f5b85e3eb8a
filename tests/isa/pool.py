"""Runs cases in worker processes, so that a crash, a hang or a sticky error costs one case."""

import contextlib
import multiprocessing
import os
import resource
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Generic, TypeVar

from driver import Driver, DriverError, ModuleRejected

R = TypeVar("R")
STARTUP_SECONDS = 60.0
READY = "ready"


@dataclass(frozen=True)
class Fault:
    """Why a case gave no result. A fatal one also ends its worker."""

    reason: str
    fatal: bool = True


def _serve(pipe: Connection, parent_end: Connection, task: Callable[[Driver, str], object]) -> None:
    parent_end.close()
    os.dup2(2, 1)  # What the library prints must not mix with the report.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        driver = Driver()
        pipe.send(READY)
        while (name := pipe.recv()) is not None:
            try:
                pipe.send(task(driver, name))
            except ModuleRejected as error:
                pipe.send(Fault(str(error), fatal=False))
        driver.close()
    except DriverError as error:
        pipe.send(Fault(str(error)))
    except EOFError:
        pass


class _Worker(Generic[R]):
    """A forked process. The parent never loads libcuda, so each one starts clean."""

    def __init__(self, task: Callable[[Driver, str], R]) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, child_end = context.Pipe()
        self.process = context.Process(
            target=_serve, args=(child_end, self.pipe, task), daemon=True
        )
        self.process.start()
        child_end.close()
        self.case: str | None = None
        self.deadline = time.monotonic() + STARTUP_SECONDS

    def send(self, case: str | None, timeout: float) -> None:
        self.case, self.deadline = case, time.monotonic() + timeout
        with contextlib.suppress(OSError):  # A dead worker is noticed by receive().
            self.pipe.send(case)

    def receive(self) -> R | Fault:
        if not self.pipe.poll():
            return Fault("timed out")
        try:
            message: R | Fault = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join(5)
            code = self.process.exitcode or 0
            return Fault(
                f"crashed: {signal.strsignal(-code) if code < 0 else f'exit status {code}'}"
            )
        return message

    def stop(self, grace: float = 0) -> None:
        self.process.join(grace)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def run_cases(
    task: Callable[[Driver, str], R], names: Iterable[str], jobs: int, timeout: float
) -> Iterator[tuple[str, R | Fault]]:
    """Yields every name exactly once with its result, in the order they finish."""
    queue = deque(names)
    workers = [_Worker(task) for _ in range(min(jobs, len(queue)))]
    retired: list[_Worker[R]] = []
    startup_fault = ""
    try:
        while workers:
            patience = max(0.0, min(worker.deadline for worker in workers) - time.monotonic())
            ready = wait([worker.pipe for worker in workers], patience)
            for worker in [w for w in workers if w.pipe in ready or w.deadline <= time.monotonic()]:
                message = worker.receive()
                if worker.case is not None:
                    yield worker.case, message
                if isinstance(message, Fault) and message.fatal:
                    worker.stop()
                    workers.remove(worker)
                    if worker.case is None:
                        startup_fault = message.reason
                    elif queue:
                        workers.append(_Worker(task))
                elif queue:
                    worker.send(queue.popleft(), timeout)
                else:
                    worker.send(None, timeout)
                    workers.remove(worker)
                    retired.append(worker)
        for name in queue:
            yield name, Fault(f"the driver did not start: {startup_fault}")
    finally:
        for worker in workers:
            worker.stop()
        for worker in retired:
            worker.stop(grace=2)
