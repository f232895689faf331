"""The thread that talks to CP, so that the keys still work when CP does not answer."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread

from cpbase.errors import CpsimError
from cpsim.system import attach
from cpsim.top.session import Session
from cpsim.top.snapshot import Snapshot
from vmrm.control import ControlError, CpEndedError

Order = Callable[[Session], str]

REFRESH_S = 1.0
# A huge screen or system is refreshed less often, to keep to this share of a core.
CPU_SHARE = 0.025
SLOWEST_REFRESH_S = 5.0
SILENCE_S = 3.0
MESSAGE_S = 5.0


class Watcher:
    def __init__(self, name: str, changed: Callable[[], None]) -> None:
        self.name = name
        self.snapshot: Snapshot | None = None
        self.down = False
        self._changed = changed
        self._cells = 1
        self._message = "", 0.0
        self._asked_at: float | None = None
        self._orders: SimpleQueue[Order | None] = SimpleQueue()
        self._stopping = False

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = Thread(target=self._run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping = True
            self._orders.put(None)
            thread.join(SILENCE_S)

    @property
    def silent(self) -> bool:
        asked_at = self._asked_at
        return asked_at is not None and time.monotonic() - asked_at > SILENCE_S

    @property
    def message(self) -> str:
        text, until = self._message
        return text if time.monotonic() < until else ""

    def tell(self, text: str) -> None:
        self._message = text, time.monotonic() + MESSAGE_S

    def order(self, order: Order) -> None:
        if not (self.down or self.silent):
            self._orders.put(order)

    def want_cells(self, cells: int) -> None:
        if cells != self._cells:
            self._cells = cells
            self._orders.put(None)

    def _run(self) -> None:
        """A system that goes down leaves its last picture, until one of its name comes up."""
        while not self._stopping:
            with (
                suppress(CpsimError, OSError),
                attach(self.name) as system,
                closing(Session(system)) as session,
            ):
                self._follow(session)
                return
            self.down, self._asked_at = True, None
            self._changed()
            while not self._stopping and self._next_order(REFRESH_S):
                pass  # It was meant for the system that has gone.

    def _follow(self, session: Session) -> None:
        order, cpu_s = None, time.process_time()
        while not self._stopping:
            self._asked_at = time.monotonic()
            if order:
                with self._telling_failure():
                    self.tell(order(session))
            with self._telling_failure():
                self.snapshot = session.look(self._cells)
            self.down, self._asked_at = False, None
            self._changed()
            before_s, cpu_s = cpu_s, time.process_time()
            affordable_s = min(SLOWEST_REFRESH_S, (cpu_s - before_s) / CPU_SHARE)
            order = self._next_order(REFRESH_S if order else max(REFRESH_S, affordable_s))

    def _next_order(self, within_s: float) -> Order | None:
        try:
            return self._orders.get(timeout=within_s)
        except Empty:
            return None

    @contextmanager
    def _telling_failure(self) -> Iterator[None]:
        try:
            yield
        except CpEndedError:
            raise
        except (CpsimError, ControlError) as error:
            self.tell(str(error))
