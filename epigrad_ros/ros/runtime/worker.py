"""A worker process for fits, which would otherwise hold the interpreter's lock while IK is being served."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from epigrad_ros.errors import EpigradError

NICENESS = 5  # queries come first, but busy clients must not starve a fit
ATTEMPTS = 2  # a worker that was killed is replaced, and its job tried again


class FitWorker(ThreadPoolExecutor):
    """An executor with one worker process. The worker ends when its pipe closes, so it cannot outlive this process."""

    def __init__(self) -> None:
        super().__init__(max_workers=1, thread_name_prefix="worker")
        self._lock = threading.Lock()
        self._closed = False
        self._worker = _start()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return super().submit(self._call, (function, arguments, keywords))

    def close(self) -> None:
        """End the worker at once. Fits in progress or to come raise `EpigradError`."""
        with self._lock:
            self._closed = True
            _end(self._worker)

    def _call(self, job: tuple[Any, ...]) -> Any:
        request = pickle.dumps(job)
        for _ in range(ATTEMPTS):
            try:
                assert self._worker.stdin
                assert self._worker.stdout
                pickle.dump(request, self._worker.stdin)
                self._worker.stdin.flush()
                reply = pickle.load(self._worker.stdout)
            except (OSError, EOFError, ValueError, pickle.UnpicklingError):
                self._replace_worker()
            else:
                result, error = pickle.loads(reply)
                if error:
                    raise error
                return result
        raise EpigradError("the process that fits was killed twice in a row; the machine may be out of memory")

    def _replace_worker(self) -> None:
        with self._lock:
            if self._closed:
                raise EpigradError("the node is shutting down")
            _end(self._worker)
            self._worker = _start()


def _start() -> subprocess.Popen[bytes]:
    program = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import work; work()"
    return subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _end(worker: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError), worker:
        worker.kill()


def work() -> None:
    """The worker: jobs come on standard input, and results leave on what was standard output."""
    for number in (signal.SIGINT, signal.SIGTERM):  # Ctrl-C reaches the whole group; the node decides when to stop
        signal.signal(number, signal.SIG_IGN)
    os.nice(NICENESS)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    while True:
        try:
            function, arguments, keywords = pickle.loads(jobs.get())
            reply = pickle.dumps((function(*arguments, **keywords), None))
        except Exception as error:
            reply = pickle.dumps((None, error))
        pickle.dump(reply, replies)
        replies.flush()


def _listen(jobs: queue.SimpleQueue[bytes]) -> None:
    """Read jobs beside the fit, so that the end of the pipe is seen in the middle of one."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)
