"""ONNX models, as frit's own operations. `frit.onnx.backend` is ONNX's standard `Backend`."""

from __future__ import annotations

from frit._frit import Tensor, _onnx, asarray
from frit._frit._onnx import Port, SupportedOperator
from frit._module import Module
from frit._public import publish

TYPE_CHECKING = False  # Importing `typing` would take longer than importing frit.
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from frit._types import DeviceLike, Path

__all__ = ["Model", "Port", "SupportedOperator", "load", "parse", "supported_operators"]


class Model(Module):
    """An imported model: a function from a dict of inputs to a list of outputs, and a tree of its weights.

    `parameters` holds its floating-point initializers by name, but for scalars, statistics and settings.
    """

    def __init__(self, graph: _onnx.Graph, parameters: dict[str, Tensor]) -> None:
        """For frit's own use: `load` and `parse` make models."""
        self._graph = graph
        self.parameters = parameters

    @property
    def inputs(self) -> list[Port]:
        """What a call must be given."""
        return [Port(*port) for port in self._graph.inputs]

    @property
    def outputs(self) -> list[Port]:
        """What a call gives, in order."""
        return [Port(*port) for port in self._graph.outputs]

    def __call__(self, inputs: Mapping[str, object]) -> list[Tensor]:
        """The outputs, on the device of the parameters. An input is anything that `asarray` takes."""
        if not hasattr(inputs, "items"):
            raise TypeError(f"onnx: the inputs must be a dict by name, got {type(inputs).__name__}")
        tensors = {name: x if isinstance(x, Tensor) else asarray(x) for name, x in inputs.items()}
        outputs: list[Tensor] = _onnx.run(self._graph, self.parameters, tensors)
        return outputs


def load(path: Path, device: DeviceLike | None = None) -> Model:
    """The model in an ONNX file. One error lists all in it that frit does not support."""
    return Model(*_onnx.load(path, device))


def parse(content: bytes, device: DeviceLike | None = None) -> Model:
    """The same from the bytes of such a file, which then cannot have external data."""
    return Model(*_onnx.parse(content, device))


def supported_operators() -> list[SupportedOperator]:
    """The operators of the default domain that frit runs, in order of name."""
    return [SupportedOperator(*entry) for entry in _onnx.supported_operators()]


def __getattr__(name: str) -> Any:
    if name != "backend":
        raise AttributeError(f"module 'frit.onnx' has no attribute {name!r}")
    from frit._onnx_backend import Backend  # It needs the `onnx` package, which nothing else does.

    return Backend


publish(globals())
