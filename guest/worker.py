"""Serves one Python handler in a warm sandbox, a call at a time.

Usage: worker.py fork|reuse SKILL_FOLDER FILE FUNCTION. A call is a line of JSON on stdin. When the worker
is ready, and after each call, it writes "WAIT_STATUS PEAK_KB MORE" to descriptor 9. With `fork`, each call
runs in a child of a parent that has run none of the skill's code.
"""

# First, so that it sees which modules a call in a fresh sandbox finds loaded.
import call

# isort: split
import _thread
import atexit
import ctypes
import gc
import io
import os
import resource
import signal
import sys
import traceback
from _io import _IOBase

import worker_imports
import worker_sweep

REPORTS_FD = 9
SET_DUMPABLE, SET_CHILD_SUBREAPER = 4, 36
WORKER_PID = 2
DONE = signal.SIGUSR1
# On a timeout the child gets its two seconds to finish, so the parent has to outlive SIGTERM.
PARENT_SIGNALS = (signal.SIGCHLD, DONE, signal.SIGTERM)
LIBC = ctypes.CDLL(None)


def prctl(option: int, value: int) -> None:
    if LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0) != 0:
        sys.exit(f"prctl {option} failed")


def report(status: int, peak_kb: int, more: bool) -> None:
    os.write(REPORTS_FD, b"%d %d %d\n" % (status, peak_kb, more))


def flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def take_requests() -> io.BufferedReader:
    """Moves the calls to a descriptor of their own, so that a handler finds its stdin at an end."""
    requests = open(os.dup(0), "rb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return requests


def serve_in_place(target: list[str], requests: io.BufferedReader) -> None:
    handler = None
    report(0, 0, True)
    for request in requests:
        status = 0
        try:
            handler = handler or call.load(*target)
            call.answer(handler, request)
        except Exception:
            traceback.print_exc()
            status = 1 << 8
        flush()
        report(status, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, True)


def needs_orderly_exit() -> bool:
    """That takes longer than most calls, and is needed only to wait for threads or to flush files."""
    new_files = (found for found in gc.get_objects() if issubclass(type(found), _IOBase))
    return _thread._count() > 0 or any(not file.closed for file in new_files)


def rehearse() -> None:
    """A forked process copies each page that it first writes. This has most of that done while it waits."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    call.answer(lambda **given: given, b'{"a": [1, "b"]}', nowhere)
    os.close(nowhere)
    needs_orderly_exit()
    flush()


def serve_one(target: list[str], requests: io.BufferedReader) -> None:
    """The child's part. It is forked before its call arrives."""
    os.close(REPORTS_FD)
    prctl(SET_DUMPABLE, 1)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PARENT_SIGNALS)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    rehearse()
    with requests:
        request = requests.readline()
    own_pid = os.getpid()
    call.answer(call.load(*target), request)
    if os.getpid() == own_pid and not needs_orderly_exit():
        atexit._run_exitfuncs()
        flush()
        os.kill(WORKER_PID, DONE)
        while True:
            signal.pause()


def wait_for(child: int) -> tuple[int, int, bool]:
    """The call's wait status and peak memory, and whether its process is only waiting to be killed."""
    while True:
        received = signal.sigwaitinfo((signal.SIGCHLD, DONE))
        if received.si_signo == DONE and received.si_pid == child:
            return 0, worker_sweep.peak_kb(child), True
        while (ended := os.wait4(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return ended[1], ended[2].ru_maxrss, False


def serve_by_forking(target: list[str], requests: io.BufferedReader) -> None:
    prctl(SET_DUMPABLE, 0)
    prctl(SET_CHILD_SUBREAPER, 1)
    signal.pthread_sigmask(signal.SIG_BLOCK, PARENT_SIGNALS)
    worker_imports.preload(*target[:2])
    flush()
    # The home folder lasts, as it does for a fresh sandbox, except for the folder of Python's user packages.
    packages = os.path.expanduser("~/.local/lib")
    is_private = os.path.ismount(packages) and os.access(packages, os.W_OK)
    scratch = worker_sweep.Scratch(["/tmp", "/dev/shm", *([packages] if is_private else [])])
    gc.freeze()
    # A thread that an import started would be missing in the children.
    report(0, 0, _thread._count() == 0)
    while child := os.fork():
        status, peak_kb, is_waiting = wait_for(child)
        if is_waiting:
            os.kill(child, signal.SIGKILL)
        # The caller need not wait for the kernel to take apart a process that is done and started no other.
        if not (is_waiting and worker_sweep.newest_pid() == child):
            worker_sweep.end_other_processes()
        is_clean = scratch.sweep()
        report(status, peak_kb, is_clean)
        worker_sweep.end_other_processes()
        # A system call that was under way when the child was killed may have finished since.
        if is_clean and not scratch.sweep():
            sys.exit("An earlier call left something that cannot be removed.")
        for descriptor in (1, 2, call.RESULT_FD):
            os.set_blocking(descriptor, True)
    serve_one(target, requests)


def main() -> None:
    # Sweeping kills every other process, which is safe only as the first command of a sandbox.
    if os.getpid() != WORKER_PID:
        sys.exit("worker.py runs only inside Cordon's sandbox")
    os.set_inheritable(REPORTS_FD, False)
    serve = serve_in_place if sys.argv.pop(1) == "reuse" else serve_by_forking
    worker_imports.make_way(*sys.argv[1:3])
    serve(sys.argv[1:], take_requests())


main()
