"""What a peer is given, and what it gives back."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Task:
    """A workload. Inputs are passed to every call; constants are known beforehand, and may be packed."""

    program: str
    inputs: list[Array]
    constants: list[Array]
    model: str  # a model's file, or a folder with config.json and model.safetensors
    onnx: str  # the program in ONNX's text syntax, if no peer has it by name
    varies: bool  # each variant also takes a list of inputs, whose last axes are shorter


# The ways in which a peer can run a task, by name; the fastest counts. Each returns
# its finished results: something that NumPy can read, or a list or tuple of them.
Variants = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class Approximate:
    """A variant that trades right results for speed. It is timed as it is, and the peer's exact results are checked."""

    timed: Callable[[], Any]
    exact: Any

    def __call__(self) -> Any:
        return self.timed()


def in_turn(call: Callable[[Any], Any], arguments: list[Any]) -> Callable[[], Any]:
    """Passes the next argument in each call. The second call, whose results are checked, has the first."""
    turns = itertools.cycle([arguments[-1], *arguments[:-1]])
    return lambda: call(next(turns))
