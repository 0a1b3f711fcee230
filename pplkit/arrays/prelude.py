"""Plain Python that the engine interprets in place of a library's code, so that its loops, and merging, apply."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any


def each_of(items: Iterable[Any]) -> Iterator[Any]:
    return (item for item in items)


def calls(n: int, f: Callable[[], Any]) -> Iterator[Any]:
    return (f() for _ in range(n))


def repeat(n: int, f: Callable[[], Any]) -> list[Any]:
    return [f() for _ in range(n)]
