"""The dashboard's terminal: its keys, its one question at a time, and its drawing."""

from collections.abc import Callable
from functools import partial

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    HSplit,
    Layout,
    UIContent,
    UIControl,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput

from cpbase.units import parse_size
from cpsim.top.screen import View, bottom_line, draw
from cpsim.top.session import Session
from cpsim.top.text import ALERT, Line
from cpsim.top.watcher import SILENCE_S, Order, Watcher

SizedOrder = Callable[[Session, int], str]

ORDERS: dict[tuple[str, ...], Order] = {
    ("l",): Session.toggle_load,
    ("+", "="): lambda session: session.change_storage(1),
    ("-",): lambda session: session.change_storage(-1),
    ("p", " "): Session.toggle_pause,
    ("n",): Session.step,
    (">", "."): lambda session: session.change_speed(2),
    ("<", ","): lambda session: session.change_speed(0.5),
}


class Drawing(UIControl):
    def __init__(self, lines: Callable[[int, int], list[Line]]) -> None:
        self._lines = lines

    def is_focusable(self) -> bool:
        return True

    def create_content(self, width: int, height: int) -> UIContent:
        lines = self._lines(width, height)
        return UIContent(lambda number: [*lines[number]], len(lines), show_cursor=False)


class Dashboard:
    def __init__(self, name: str) -> None:
        self.watcher = Watcher(name, changed=lambda: self._app.invalidate())
        self._view = View()
        self._question = ""
        self._answered: SizedOrder = Session.set_storage
        self._answer = Buffer(multiline=False, accept_handler=self._accept)
        self._body = Window(Drawing(partial(draw, self.watcher, self._view)))
        self._app: Application[None] = Application(
            self._layout(), key_bindings=self._keys(), full_screen=True
        )
        # Escape starts no key of ours, so it need not wait for another.
        self._app.timeoutlen = self._app.ttimeoutlen = 0.1

    def run(self) -> None:
        with self.watcher.running():
            self._app.run(pre_run=lambda: self._check_silence())

    def _check_silence(self) -> None:
        """A watcher that waits for CP cannot ask for a drawing."""
        if self.watcher.silent:
            self._app.invalidate()
        assert self._app.loop
        self._app.loop.call_later(SILENCE_S / 3, self._check_silence)

    def _layout(self) -> Layout:
        asking = has_focus(self._answer)
        prompt = BeforeInput(lambda: [(ALERT, self._question), ("", " ")])
        hints = Drawing(lambda width, _: [bottom_line(self.watcher, width)])
        parts = [
            self._body,
            ConditionalContainer(Window(hints, height=1), ~asking),
            ConditionalContainer(Window(BufferControl(self._answer, [prompt]), height=1), asking),
        ]
        return Layout(HSplit(parts), focused_element=self._body)

    def _keys(self) -> KeyBindings:
        bindings, asking = KeyBindings(), has_focus(self._answer)

        def bind(keys: tuple[str, ...], action: Callable[[], object], when: Condition) -> None:
            def handle(_event: KeyPressEvent) -> None:
                self.watcher.tell("")
                action()

            for key in keys:
                bindings.add(key, filter=when)(handle)

        actions: dict[tuple[str, ...], Callable[[], object]] = {
            ("q", "c-c"): lambda: self._app.exit(),
            ("?", "h", "f1"): lambda: self._show_help(not self._view.helping),
            ("escape",): partial(self._show_help, False),
            ("up", "k"): partial(self._move, -1, 0),
            ("down", "j"): partial(self._move, 1, 0),
            ("left", "pageup"): partial(self._move, 0, -1),
            ("right", "pagedown"): partial(self._move, 0, 1),
            ("m",): self._toggle_order,
            ("v",): self._toggle_list,
            ("o",): self._toggle_guest,
            ("r",): partial(self._ask, "Real storage, such as 512M:", Session.set_storage),
            ("s",): partial(self._ask_shrink, everyone=False),
            ("S",): partial(self._ask_shrink, everyone=True),
        }
        actions |= {keys: partial(self.watcher.order, order) for keys, order in ORDERS.items()}
        for keys, action in actions.items():
            bind(keys, action, Condition(~asking))
        bind(("escape", "c-c"), lambda: self._app.layout.focus(self._body), asking)
        return bindings

    def _show_help(self, helping: bool) -> None:
        self._view.helping = helping

    def _move(self, rows: int, columns: int) -> None:
        if panel := self._view.panel:
            wanted = self._view.selected + rows + columns * panel.shape.per_column
            self._view.selected = max(0, min(wanted, len(panel.seen.guests) - 1))

    def _toggle_order(self) -> None:
        if panel := self._view.panel:
            self._view.by_address = not panel.by_address

    def _toggle_list(self) -> None:
        self._view.as_list = not self._view.as_list

    def _toggle_guest(self) -> None:
        if panel := self._view.panel:
            userid = panel.seen.guests[self._view.selected]["userid"]
            self.watcher.order(lambda session: session.toggle_guest(userid))

    def _ask_shrink(self, everyone: bool) -> None:
        if panel := self._view.panel:
            guests = panel.seen.guests if everyone else [panel.seen.guests[self._view.selected]]
            userids = [user["userid"] for user in guests]
            self._ask(
                f"Shrink {'all guests' if everyone else userids[0]} to a size, such as 64M:",
                lambda session, size_bytes: session.shrink(userids, size_bytes),
            )

    def _ask(self, question: str, answered: SizedOrder) -> None:
        self._question, self._answered = question, answered
        self._answer.reset()
        self._app.layout.focus(self._answer)

    def _accept(self, answer: Buffer) -> bool:
        self._app.layout.focus(self._body)
        if text := answer.text.strip():
            try:
                size_bytes, answered = parse_size(text), self._answered
            except ValueError as error:
                self.watcher.tell(f"Nothing was changed: {error}")
            else:
                self.watcher.order(lambda session: answered(session, size_bytes))
        return False
