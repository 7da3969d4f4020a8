"""Lets whoever runs a call act between its batches, without the code in between knowing of it. No tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Turns(NamedTuple):
    """How the calls in a `taking` block share their model.

    Attributes:
        before_batch: Called before each batch. It may run other calls on the same model, or raise to stop
            this one.
        max_batch_tokens: Lowers the engine's own limit, so that turns come sooner.
    """

    before_batch: Callable[[], None] = lambda: None
    max_batch_tokens: float = float("inf")


_ALONE = Turns()
_current = ContextVar("turns", default=_ALONE)


def current() -> Turns:
    """The turns that an engine must take in this thread. Outside a `taking` block they do nothing."""
    return _current.get()


@contextmanager
def taking(turns: Turns) -> Iterator[None]:
    """Make every engine that this thread runs inside the block take these turns."""
    token = _current.set(turns)
    try:
        yield
    finally:
        _current.reset(token)
