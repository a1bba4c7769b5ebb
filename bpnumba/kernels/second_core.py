"""A second core for compilation: a copy of this process, which does no more than fill the cache.

The original compiles whatever it does not find there, so the copy may fail or be stopped.
"""

import multiprocessing
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess

from bpnumba.kernels import cache
from bpnumba.support.workers import LONE_WORKER, cores, end_with_parent


@dataclass(eq=False)
class _Offer:
    work: Callable[[], object]
    maker: BaseProcess = field(default_factory=multiprocessing.current_process)
    copy: BaseProcess | None = None


_offers: list[_Offer] = []  # a fork inherits those of its parent


@contextmanager
def offered(work: Callable[[], object]) -> Iterator[None]:
    """If this block has to compile, let a second core do some `work` that compiles for it."""
    offer = _Offer(work)
    _offers.append(offer)
    try:
        yield
    finally:
        _offers.remove(offer)
        if offer.copy:
            offer.copy.kill()
            offer.copy.join()


def engage() -> None:
    """Start on the oldest offer, if a core is free."""
    own = [offer for offer in _offers if offer.maker is multiprocessing.current_process()]
    waiting = [offer for offer in own if not offer.copy]
    is_busy = any(offer.copy and offer.copy.is_alive() for offer in own)
    if waiting and not is_busy and _has_spare_core() and cache.is_writable():
        with suppress(OSError):  # there is no room for another process
            waiting[0].copy = _forked(waiting[0].work)


def _has_spare_core() -> bool:
    """Several workers have each other. Only on Linux is a fork safe."""
    is_worker = multiprocessing.parent_process() is not None
    is_alone = not is_worker or multiprocessing.current_process().name == LONE_WORKER
    return is_alone and cores() > 1 and sys.platform == "linux"


def _forked(work: Callable[[], object]) -> BaseProcess:
    context = multiprocessing.get_context("fork")
    copy = context.Process(target=_do, args=[work], name="compiler", daemon=True)
    original = multiprocessing.current_process()
    was_daemon = original.daemon
    original.daemon = False  # a daemon is denied children that could outlive it, as this cannot
    try:
        # Python warns that another thread's lock may stop the copy, which would do no harm.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            copy.start()
    finally:
        original.daemon = was_daemon
    return copy


def _do(work: Callable[[], object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the original decides what Ctrl-C does
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    end_with_parent()
    with suppress(Exception):  # which the original will meet for itself
        work()
