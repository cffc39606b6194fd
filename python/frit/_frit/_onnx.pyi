# Written by ./dev reference. Do not edit.

from typing import Any, NamedTuple, final
from frit._types import DeviceLike
from frit._frit import DType, Tensor

class Port(NamedTuple):
    """An input or output. What the model does not declare is None, and a dynamic axis has size -1."""
    name: str
    dtype: DType | None
    shape: tuple[int, ...] | None

class SupportedOperator(NamedTuple):
    """An operator, its earliest opset, its attributes, and what of it is refused."""
    name: str
    since: int
    attributes: list[str]
    limits: str

@final
class Graph:
    """An ONNX model without its parameters."""
    @property
    def inputs(self) -> Any: ...
    @property
    def outputs(self) -> Any: ...
    def __deepcopy__(self, arg: Any, /) -> Any: ...

def load(path: Any, device: DeviceLike | None = None) -> Any:
    """The graph and the parameters of an ONNX file."""

def parse(content: Any, device: DeviceLike | None = None) -> Any:
    """The same from its bytes."""

def run(graph: Any, parameters: Any, inputs: Any) -> list[Tensor]:
    """The outputs of a graph."""

def supported_operators() -> Any: ...
