"""Calls one Python handler: JSON arguments on stdin, the JSON result on descriptor 3.

Usage: call.py SKILL_FOLDER FILE FUNCTION. The result has a descriptor of its own, so nothing that the
handler or its children print can corrupt it.
"""

import json
import os
import sys
from collections.abc import Callable, Coroutine
from importlib.machinery import SourceFileLoader
from types import ModuleType

RESULT_FD = 3
LOADED_FOR_EVERY_CALL = set(sys.modules) - {"call"}


class LongDecimal(float):
    """A number that a float would round. Arithmetic uses the nearest float, and str() gives every digit."""

    digits: str
    # Most results hold none, and need not be searched.
    is_used = False

    def __repr__(self) -> str:
        return self.digits


def parse_float(digits: str) -> float:
    number = float(digits)
    # Cordon writes an ordinary number in its shortest form, so only an exponent can be spelled differently.
    if repr(number) == digits or significant(repr(number)) == significant(digits):
        return number
    long = LongDecimal(digits)
    long.digits = digits
    LongDecimal.is_used = True
    return long


def significant(digits: str) -> str:
    return digits.lower().partition("e")[0].replace(".", "").strip("-0")


def to_json(result: object) -> str:
    """The json module cannot write a number from its digits, so each is written as text, then unquoted."""
    mark = os.urandom(16).hex()

    def mark_decimal(value: object) -> str:
        decimal = sys.modules.get("decimal")
        if decimal and isinstance(value, decimal.Decimal) and value.is_finite():
            return f"{mark}{value}{mark}"
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")

    def mark_long(value: object) -> object:
        if isinstance(value, dict):
            return {key: mark_long(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [mark_long(item) for item in value]
        return f"{mark}{value!r}{mark}" if isinstance(value, LongDecimal) else value

    text = json.dumps(
        mark_long(result) if LongDecimal.is_used else result, allow_nan=False, default=mark_decimal
    )
    return text.replace(f'"{mark}', "").replace(f'{mark}"', "")


def load(skill: str, file: str, function: str) -> Callable[..., object]:
    os.set_inheritable(RESULT_FD, False)
    path = os.path.join(skill, file)
    folder, name = os.path.split(os.path.splitext(path)[0])
    sys.path[0:1] = [folder, skill]
    # Naming the folder as the package makes relative imports work. A handler called json.py must
    # not replace the real module, so it is registered under that package.
    package = ModuleType("skill_handlers")
    package.__path__ = [folder]
    module = ModuleType(f"{package.__name__}.{name}")
    module.__file__ = path
    module.__package__ = package.__name__
    sys.modules.update({package.__name__: package, module.__name__: module})
    SourceFileLoader(module.__name__, path).exec_module(module)
    handler: object = getattr(module, function, None)
    if not callable(handler):
        sys.exit(f"{file} has no function named {function}")
    return handler


def answer(handler: Callable[..., object], request: bytes, result_fd: int = RESULT_FD) -> None:
    # The run's time limit already bounds the work that Python's limit on digits is there to bound.
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)
    result = handler(**json.loads(request, parse_float=parse_float))
    if isinstance(result, Coroutine):
        import asyncio

        result = asyncio.run(result)
    try:
        text = to_json(result)
    except (TypeError, ValueError, RecursionError) as error:
        sys.exit(f"The handler returned something that is not JSON: {error}")
    with open(result_fd, "wb", closefd=False) as channel:
        channel.write(text.encode())


if __name__ == "__main__":
    received = sys.stdin.buffer.read()
    answer(load(*sys.argv[1:]), received)
