"""Making objects: distributions, named tuples, dataclasses, and those of the user's own simple classes."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from types import FunctionType, MemberDescriptorType
from typing import Any

from ..distributions import Distribution
from . import calls, families
from .boxes import Box
from .machine import Machine
from .python import is_inert, is_trusted
from .worlds import Decline


def instantiate(m: Machine, kind: Any, args: list[Any], keywords: dict[str, Any]) -> Any:
    if issubclass(kind, Distribution) and is_trusted(kind):
        return families.construct(m, kind, args, keywords)
    if type(kind).__call__ is not type.__call__ or inspect.isabstract(kind):
        raise Decline(f"the class {kind.__name__} is abstract, or has its own way to make objects")
    if issubclass(kind, tuple) and is_inert(kind) and _is_plain_named_tuple(kind):
        bound = inspect.signature(kind).bind(*args, **keywords)
        bound.apply_defaults()
        return Box(kind, list(bound.arguments.values()))
    if _is_plain_class(kind):
        made = Box(kind, {})
        if calls.call(m, kind.__init__, [made, *args], keywords) is not None:
            raise TypeError("__init__ should return None")
        return made
    if issubclass(kind, Distribution) or not _is_plain_dataclass(kind):
        raise Decline(f"the engine does not make objects of the class {kind.__name__}")
    given = families.named(kind, args, keywords)
    fields = {}
    for field in dataclasses.fields(kind):
        if field.name in given or field.default_factory is dataclasses.MISSING:
            fields[field.name] = given.get(field.name, field.default)
        else:
            fields[field.name] = calls.call(m, field.default_factory, [], {})
    return Box(kind, fields)


def _is_plain_named_tuple(kind: Any) -> bool:
    generated = str(getattr(kind.__new__, "__module__", "")).startswith("namedtuple_")
    readers = {type(inspect.getattr_static(kind, name)).__name__ for name in getattr(kind, "_fields", ())}
    return generated and kind.__init__ is tuple.__init__ and readers <= {"_tuplegetter"}


def _is_plain_class(kind: Any) -> bool:
    """One of the user's whose objects are just their attributes."""
    bases = kind.__mro__[:-1]
    special = any(
        is_trusted(base) or {"__slots__", "__new__", "__dataclass_fields__"} & vars(base).keys() for base in bases
    )
    return not special and type(kind.__init__) is FunctionType and type(kind) is type and is_inert(kind)


@functools.cache
def _is_plain_dataclass(kind: Any) -> bool:
    if (
        not hasattr(kind, "__dataclass_fields__")
        or hasattr(kind, "__post_init__")
        or kind.__new__ is not object.__new__
    ):
        return False
    generated = getattr(getattr(kind.__init__, "__code__", None), "co_filename", "") == "<string>"
    names = [field.name for field in dataclasses.fields(kind)]
    members = {type(inspect.getattr_static(kind, name, None)) for name in names} - {MemberDescriptorType}
    plain = not any(hasattr(member, "__set__") for member in members)  # as a property has
    return generated and plain and is_inert(kind) and sorted(names) == sorted(inspect.signature(kind).parameters)
