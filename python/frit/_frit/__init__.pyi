# Written by ./dev reference. Do not edit.

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, final
from frit._types import Array, Axes, DTypeLike, DeviceLike, Index, Operand, Path, Scalar, ShapeLike, Tree

_max_rank: int

def _annotations(function: Any, /) -> list[str]: ...

@final
class DType:
    """An element type."""
    @property
    def name(self) -> str:
        """The short name, such as `f32`."""
    @property
    def size_in_bytes(self) -> int:
        """The size of one element."""
    @property
    def is_bool(self) -> builtins.bool:
        """Whether it is `bool`."""
    @property
    def is_int(self) -> builtins.bool:
        """Whether it is a signed or unsigned integer."""
    @property
    def is_float(self) -> builtins.bool:
        """Whether it is a real floating-point type."""
    @property
    def is_complex(self) -> builtins.bool:
        """Whether it is a complex type."""
    @property
    def is_quantized(self) -> builtins.bool:
        """Whether it holds blocks of small integers with scales."""
    def __lt__(self, arg: DType, /) -> builtins.bool: ...
    def __le__(self, arg: DType, /) -> builtins.bool: ...

bool: DType

uint8: DType

uint16: DType

uint32: DType

uint64: DType

int8: DType

int16: DType

int32: DType

int64: DType

float8_e4m3fn: DType

float8_e5m2: DType

float16: DType

bfloat16: DType

flex32: DType

float32: DType

float64: DType

complex64: DType

complex128: DType

q8_0: DType

q4_0: DType

q4_1: DType

q5_0: DType

q5_1: DType

q4_k: DType

q5_k: DType

q6_k: DType

mxfp4: DType

q8_tensor: DType

q8_channel: DType

q8_block32: DType

q8_block64: DType

q8_block128: DType

q8_block256: DType

q8_tensor_affine: DType

q8_channel_affine: DType

q8_block32_affine: DType

q8_block64_affine: DType

q8_block128_affine: DType

q8_block256_affine: DType

q4_tensor: DType

q4_channel: DType

q4_block32: DType

q4_block64: DType

q4_block128: DType

q4_block256: DType

q4_tensor_affine: DType

q4_channel_affine: DType

q4_block32_affine: DType

q4_block64_affine: DType

q4_block128_affine: DType

q4_block256_affine: DType

q2_tensor: DType

q2_channel: DType

q2_block32: DType

q2_block64: DType

q2_block128: DType

q2_block256: DType

q2_tensor_affine: DType

q2_channel_affine: DType

q2_block32_affine: DType

q2_block64_affine: DType

q2_block128_affine: DType

q2_block256_affine: DType

class FloatInfo(NamedTuple):
    """The limits of a floating-point type."""
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

class IntInfo(NamedTuple):
    """The limits of an integer type."""
    bits: int
    max: int
    min: int
    dtype: DType

def dtype(name: DTypeLike, /) -> DType:
    """The element type with this short or long name."""

def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a floating-point type."""

def iinfo(type: DTypeLike | Tensor, /) -> IntInfo:
    """The limits of an integer type."""

def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> builtins.bool:
    """Whether promotion may turn one dtype into another."""

def bnns_data_type(dtype: DTypeLike, /) -> int:
    """The value of Apple's BNNSDataType for a dtype."""

def isdtype(dtype: DTypeLike, kind: DTypeLike | tuple[DTypeLike, ...]) -> builtins.bool:
    """Whether a dtype is of a kind, or of any in a tuple."""

def result_type(*arrays_and_dtypes: Operand | DTypeLike) -> DType:
    """The dtype of arithmetic between these."""

@final
class Device:
    """A place where tensors live and are computed."""
    def __init__(self, name: DeviceLike | None = None) -> None:
        """The device with this name, or the default device."""
    @property
    def name(self) -> str:
        """The name by which `Device` finds it."""
    @property
    def description(self) -> str:
        """What it is, for people to read."""
    def supports(self, /, dtype: DTypeLike) -> builtins.bool:
        """Whether it can compute on a dtype."""
    def support(self, /, dtype: DTypeLike) -> DTypeSupport:
        """All that it can do with a dtype."""
    def defaults(self, /) -> DeviceDefaults:
        """The dtypes that it uses when none is given."""

class DTypeSupport(NamedTuple):
    """What a device can do with a dtype."""
    store: builtins.bool
    compute: builtins.bool
    matmul_hardware: builtins.bool

class DeviceDefaults(NamedTuple):
    """The dtypes that a device uses when none is given."""
    floating: DType
    integer: DType
    bool_storage: DType
    quantized: DType

def devices() -> list[Device]:
    """Every device that works on this machine."""

def missing_backends() -> dict[str, str]:
    """For each back end that offers no device here, why."""

def set_default_device(device: DeviceLike) -> None:
    """Sets the default device of the process."""

def thread_count() -> int:
    """How many threads a CPU kernel may use."""

def set_thread_count(count: int) -> None:
    """Sets how many threads a CPU kernel may use."""

def fusion_enabled() -> builtins.bool:
    """Whether operations are fused."""

def set_fusion_enabled(enabled: builtins.bool) -> None:
    """Turns fusion on or off."""

def winograd_enabled() -> builtins.bool:
    """Whether a 3x3 convolution may use Winograd's method."""

def set_winograd_enabled(enabled: builtins.bool) -> None:
    """Allows or forbids Winograd's method."""

def memory_limit() -> int:
    """The most bytes that tensors in the host's memory may take together."""

def set_memory_limit(bytes: int) -> None:
    """Sets the most bytes that tensors in the host's memory may take. Past it, work raises
    `MemoryError`."""

def cache_dir() -> str:
    """Where machine code is cached."""

def set_cache_dir(path: Path) -> None:
    """Sets where machine code is cached. An empty path turns the cache off."""

@final
class Tensor:
    """An array on a device. Operations are recorded, and run when a value is read."""
    def __lt__(self, other: Operand | Array, /) -> Tensor: ...
    def __le__(self, other: Operand | Array, /) -> Tensor: ...
    def __eq__(self, other: Operand | Array, /) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: Operand | Array, /) -> Tensor: ...  # type: ignore[override]
    def __gt__(self, other: Operand | Array, /) -> Tensor: ...
    def __ge__(self, other: Operand | Array, /) -> Tensor: ...
    def __add__(self, other: Operand | Array, /) -> Tensor: ...
    def __radd__(self, other: Operand | Array, /) -> Tensor: ...
    def __sub__(self, other: Operand | Array, /) -> Tensor: ...
    def __rsub__(self, other: Operand | Array, /) -> Tensor: ...
    def __mul__(self, other: Operand | Array, /) -> Tensor: ...
    def __rmul__(self, other: Operand | Array, /) -> Tensor: ...
    def __mod__(self, other: Operand | Array, /) -> Tensor: ...
    def __rmod__(self, other: Operand | Array, /) -> Tensor: ...
    def __pow__(self, other: Operand | Array, /) -> Tensor: ...
    def __rpow__(self, other: Operand | Array, /) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __lshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __rlshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __rshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __rrshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __and__(self, other: Operand | Array, /) -> Tensor: ...
    def __rand__(self, other: Operand | Array, /) -> Tensor: ...
    def __xor__(self, other: Operand | Array, /) -> Tensor: ...
    def __rxor__(self, other: Operand | Array, /) -> Tensor: ...
    def __or__(self, other: Operand | Array, /) -> Tensor: ...
    def __ror__(self, other: Operand | Array, /) -> Tensor: ...
    def __iadd__(self, other: Operand | Array, /) -> Tensor: ...
    def __isub__(self, other: Operand | Array, /) -> Tensor: ...
    def __imul__(self, other: Operand | Array, /) -> Tensor: ...
    def __imod__(self, other: Operand | Array, /) -> Tensor: ...
    def __ipow__(self, other: Operand | Array, /) -> Tensor: ...
    def __ilshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __irshift__(self, other: Operand | Array, /) -> Tensor: ...
    def __iand__(self, other: Operand | Array, /) -> Tensor: ...
    def __ixor__(self, other: Operand | Array, /) -> Tensor: ...
    def __ior__(self, other: Operand | Array, /) -> Tensor: ...
    def __floordiv__(self, other: Operand | Array, /) -> Tensor: ...
    def __rfloordiv__(self, other: Operand | Array, /) -> Tensor: ...
    def __truediv__(self, other: Operand | Array, /) -> Tensor: ...
    def __rtruediv__(self, other: Operand | Array, /) -> Tensor: ...
    def __ifloordiv__(self, other: Operand | Array, /) -> Tensor: ...
    def __itruediv__(self, other: Operand | Array, /) -> Tensor: ...
    def __matmul__(self, other: Operand | Array, /) -> Tensor: ...
    def __rmatmul__(self, other: Operand | Array, /) -> Tensor: ...
    def __imatmul__(self, other: Operand | Array, /) -> Tensor: ...
    def __getitem__(self, key: Index | tuple[Index, ...], /) -> Tensor: ...
    def __setitem__(self, key: Index | tuple[Index, ...], value: Operand | Array, /) -> None: ...
    @property
    def dtype(self) -> DType:
        """The type of its elements."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
    @property
    def device(self) -> Device:
        """Where it lives."""
    @property
    def T(self) -> Tensor:
        """The transpose of a matrix."""
    @property
    def mT(self) -> Tensor:
        """The last two axes swapped."""
    @property
    def ndim(self) -> int:
        """The number of axes."""
    @property
    def size(self) -> int:
        """The number of elements."""
    def to(self, device: DeviceLike, /) -> Tensor:
        """The same values on another device."""
    def to_device(self, device: DeviceLike, /, *, stream: None = None) -> Tensor:
        """The standard's name for `to`."""
    def __len__(self, /) -> int: ...
    def __iter__(self, /) -> Iterator[Tensor]: ...
    def __array__(self, /, dtype: Any = None, copy: builtins.bool | None = None) -> Any:
        """A read-only NumPy view of the elements."""
    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        """The module `frit`."""
    def item(self, /) -> Any:
        """The only element, as a Python number."""
    def tolist(self, /) -> Any:
        """The elements, as nested lists."""
    def __bool__(self, /) -> builtins.bool: ...
    def __int__(self, /) -> int: ...
    def __float__(self, /) -> float: ...
    def __complex__(self, /) -> builtins.complex: ...
    def __index__(self, /) -> int: ...
    def __copy__(self, /) -> Tensor: ...
    def __deepcopy__(self, memo: object, /) -> Tensor: ...
    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: ShapeLike | None = None,
        dl_device: ShapeLike | None = None,
        copy: builtins.bool | None = None,
    ) -> Any:
        """A DLPack capsule of the elements. On `cuda`, later work in `stream` waits for them."""
    def __dlpack_device__(self, /) -> tuple[int, ...]:
        """Where exported elements lie: a CUDA GPU, or else the host."""

def _unpickle_quantized(bytes: Tensor, dtype: DTypeLike, length: int, axis: int, /) -> Tensor: ...

def _unpickle(bytes: Any, dtype: DTypeLike, shape: ShapeLike, device: DeviceLike, /) -> Tensor: ...

def from_dlpack(x: object, /, *, device: DeviceLike | None = None, copy: builtins.bool | None = None) -> Tensor:
    """A tensor that borrows the memory of `x`, which must not change while anything computed from the
    tensor is pending. With `copy=True` it takes a copy."""

def asarray(
    obj: object,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: builtins.bool | None = None,
) -> Tensor:
    """A tensor from numbers, nested sequences, or another library's array. It copies foreign memory,
    unless `copy=False`, which borrows it."""

def zeros(
    shape: ShapeLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """0 everywhere."""

def ones(shape: ShapeLike, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None) -> Tensor:
    """1 everywhere."""

def empty(
    shape: ShapeLike,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """The same as `zeros`."""

def full(
    shape: ShapeLike,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """One value everywhere."""

def zeros_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """0 in the shape of `x`."""

def ones_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """1 in the shape of `x`."""

def empty_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """The same as `zeros_like`."""

def full_like(
    x: Tensor,
    /,
    fill_value: Scalar,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """One value in the shape of `x`."""

def arange(
    start: Scalar,
    /,
    stop: Scalar | None = None,
    step: Scalar = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """Values `step` apart from `start` up to and without `stop`, or from 0 up to the only bound."""

def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: builtins.bool = True,
) -> Tensor:
    """`num` evenly spaced values."""

def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor:
    """A matrix with ones on diagonal `k`."""

def meshgrid(*arrays: Tensor, indexing: str = 'xy') -> list[Tensor]:
    """Coordinate grids from vectors."""

def tril(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros above diagonal `k`."""

def triu(x: Tensor, /, *, k: int = 0) -> Tensor:
    """Each matrix with zeros below diagonal `k`."""

def one_hot(indices: Tensor, /, classes: int, *, dtype: DTypeLike | None = None) -> Tensor:
    """A new last axis that is 1 at each index."""

def abs(x: Tensor, /) -> Tensor:
    """The magnitude."""

def acos(x: Tensor, /) -> Tensor:
    """The inverse cosine."""

def acosh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic cosine."""

def asin(x: Tensor, /) -> Tensor:
    """The inverse sine."""

def asinh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic sine."""

def atan(x: Tensor, /) -> Tensor:
    """The inverse tangent."""

def atanh(x: Tensor, /) -> Tensor:
    """The inverse hyperbolic tangent."""

def bitwise_invert(x: Tensor, /) -> Tensor:
    """`~x`."""

def ceil(x: Tensor, /) -> Tensor:
    """Rounds up."""

def conj(x: Tensor, /) -> Tensor:
    """The complex conjugate."""

def cos(x: Tensor, /) -> Tensor:
    """The cosine."""

def cosh(x: Tensor, /) -> Tensor:
    """The hyperbolic cosine."""

def erf(x: Tensor, /) -> Tensor:
    """The error function."""

def exp(x: Tensor, /) -> Tensor:
    """The exponential."""

def expm1(x: Tensor, /) -> Tensor:
    """`exp(x) - 1`, accurate near 0."""

def floor(x: Tensor, /) -> Tensor:
    """Rounds down."""

def imag(x: Tensor, /) -> Tensor:
    """The imaginary part."""

def isfinite(x: Tensor, /) -> Tensor:
    """Whether it is neither infinite nor NaN."""

def isinf(x: Tensor, /) -> Tensor:
    """Whether it is infinite."""

def isnan(x: Tensor, /) -> Tensor:
    """Whether it is NaN."""

def log(x: Tensor, /) -> Tensor:
    """The natural logarithm."""

def log10(x: Tensor, /) -> Tensor:
    """The logarithm to base 10."""

def log1p(x: Tensor, /) -> Tensor:
    """`log(1 + x)`, accurate near 0."""

def log2(x: Tensor, /) -> Tensor:
    """The logarithm to base 2."""

def logical_not(x: Tensor, /) -> Tensor:
    """Whether it is zero."""

def negative(x: Tensor, /) -> Tensor:
    """`-x`."""

def positive(x: Tensor, /) -> Tensor:
    """`+x`."""

def real(x: Tensor, /) -> Tensor:
    """The real part."""

def reciprocal(x: Tensor, /) -> Tensor:
    """`1 / x`."""

def round(x: Tensor, /) -> Tensor:
    """Rounds to the nearest whole number, with ties to even."""

def rsqrt(x: Tensor, /) -> Tensor:
    """`1 / sqrt(x)`."""

def sigmoid(x: Tensor, /) -> Tensor:
    """`1 / (1 + exp(-x))`."""

def sign(x: Tensor, /) -> Tensor:
    """-1, 0, 1 or NaN; for a complex `x`, `x / abs(x)`."""

def signbit(x: Tensor, /) -> Tensor:
    """Whether the sign bit is set."""

def sin(x: Tensor, /) -> Tensor:
    """The sine."""

def sinh(x: Tensor, /) -> Tensor:
    """The hyperbolic sine."""

def sqrt(x: Tensor, /) -> Tensor:
    """The square root."""

def square(x: Tensor, /) -> Tensor:
    """`x * x`."""

def tan(x: Tensor, /) -> Tensor:
    """The tangent."""

def tanh(x: Tensor, /) -> Tensor:
    """The hyperbolic tangent."""

def trunc(x: Tensor, /) -> Tensor:
    """Rounds towards zero."""

def add(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 + x2`."""

def atan2(x1: Operand, x2: Operand, /) -> Tensor:
    """The angle of the point (`x2`, `x1`)."""

def bitwise_and(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 & x2`."""

def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 << x2`."""

def bitwise_or(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 | x2`."""

def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >> x2`."""

def bitwise_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 ^ x2`."""

def complex(x1: Operand, x2: Operand, /) -> Tensor:
    """A complex value from its real and imaginary parts."""

def copysign(x1: Operand, x2: Operand, /) -> Tensor:
    """The magnitude of `x1` with the sign of `x2`."""

def divide(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 / x2`."""

def equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 == x2`."""

def floor_divide(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 // x2`."""

def greater(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 > x2`."""

def greater_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 >= x2`."""

def hypot(x1: Operand, x2: Operand, /) -> Tensor:
    """`sqrt(x1 * x1 + x2 * x2)` without overflow."""

def less(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 < x2`."""

def less_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 <= x2`."""

def logaddexp(x1: Operand, x2: Operand, /) -> Tensor:
    """`log(exp(x1) + exp(x2))` without overflow."""

def logical_and(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether both are not zero."""

def logical_or(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether either is not zero."""

def logical_xor(x1: Operand, x2: Operand, /) -> Tensor:
    """Whether exactly one is not zero."""

def maximum(x1: Operand, x2: Operand, /) -> Tensor:
    """The larger, or NaN if either is."""

def minimum(x1: Operand, x2: Operand, /) -> Tensor:
    """The smaller, or NaN if either is."""

def multiply(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 * x2`."""

def nextafter(x1: Operand, x2: Operand, /) -> Tensor:
    """The float next to `x1` in the direction of `x2`."""

def not_equal(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 != x2`."""

def pow(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 ** x2`."""

def remainder(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 % x2`, which has the sign of `x2`."""

def subtract(x1: Operand, x2: Operand, /) -> Tensor:
    """`x1 - x2`."""

def astype(
    x: Tensor,
    dtype: DTypeLike,
    /,
    *,
    copy: builtins.bool = True,
    device: DeviceLike | None = None,
) -> Tensor:
    """`x` converted by value."""

def bitcast(x: Tensor, dtype: DTypeLike, /) -> Tensor:
    """The bits of `x` read as another dtype."""

def clip(x: Tensor, /, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """`x` held between the bounds that are given."""

def fma(x1: Operand, x2: Operand, x3: Operand, /) -> Tensor:
    """`x1 * x2 + x3`, rounded once."""

def where(condition: Tensor, x1: Operand, x2: Operand, /) -> Tensor:
    """`x1` where `condition` is true, else `x2`."""

def reshape(x: Tensor, /, shape: ShapeLike, *, copy: builtins.bool | None = None) -> Tensor:
    """The same elements in another shape. One size may be -1."""

def permute_dims(x: Tensor, /, axes: Axes) -> Tensor:
    """Axis i of the result is axis `axes[i]` of `x`."""

def swapaxes(x: Tensor, first: int, second: int, /) -> Tensor:
    """Two axes exchanged."""

def matrix_transpose(x: Tensor, /) -> Tensor:
    """The last two axes exchanged."""

def moveaxis(x: Tensor, source: Axes, destination: Axes, /) -> Tensor:
    """Axes moved to other places."""

def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    """A new axis of size 1."""

def squeeze(x: Tensor, /, axis: Axes) -> Tensor:
    """`x` without the given axes, which have size 1."""

def flip(x: Tensor, /, *, axis: Axes = None) -> Tensor:
    """The order of elements reversed along axes."""

def broadcast_to(x: Tensor, /, shape: ShapeLike) -> Tensor:
    """`x` repeated along new axes and axes of size 1."""

def broadcast_arrays(*arrays: Tensor) -> list[Tensor]:
    """Each tensor broadcast to their common shape."""

def broadcast_shapes(*shapes: ShapeLike) -> tuple[int, ...]:
    """The shape that these broadcast to."""

def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor:
    """Tensors end to end along an axis."""

def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor:
    """Tensors of one shape along a new axis."""

def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """Each position along an axis, without that axis."""

def split(x: Tensor, /, parts: int, axis: int = 0) -> list[Tensor]:
    """`x` cut into equal pieces."""

def roll(x: Tensor, /, shift: ShapeLike, *, axis: Axes = None) -> Tensor:
    """Elements moved along axes, wrapping round."""

def repeat(x: Tensor, repeats: Operand, /, *, axis: int | None = None) -> Tensor:
    """Each element several times."""

def tile(x: Tensor, repetitions: ShapeLike, /) -> Tensor:
    """The whole of `x` repeated along each axis."""

def pad(
    x: Tensor,
    /,
    widths: int | Sequence[int | Sequence[int]],
    mode: str = 'constant',
    value: Scalar = 0,
) -> Tensor:
    """`x` with a border. `mode` is constant, edge, reflect or wrap."""

def contiguous(x: Tensor, /) -> Tensor:
    """`x` stored in row-major order. This evaluates it."""

def slice(x: Tensor, /, axis: int, range: builtins.slice) -> Tensor:
    """`x[..., range, ...]` along one axis."""

def update_slice(base: Tensor, patch: Tensor, /, axis: int, offset: Operand) -> Tensor:
    """`base` with `patch` written along `axis` from `offset` on."""

def take(x: Tensor, indices: Tensor, /, *, axis: int | None = None) -> Tensor:
    """The given positions along an axis."""

def take_along_axis(x: Tensor, indices: Tensor, /, *, axis: int = -1) -> Tensor:
    """`x[i, indices[i, j, k], k]` for axis 1. The other axes broadcast."""

def gather(x: Tensor, indices: Tensor, /, axis: int = -1) -> Tensor:
    """`x[i, indices[i, j, k], k]` for axis 1, in the shape of `indices`."""

def scatter(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = -1) -> Tensor:
    """`x` with `updates` written where `take_along_axis` reads. The last of repeated indices wins."""

def scatter_add(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = -1) -> Tensor:
    """`scatter` that adds."""

def scatter_multiply(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = -1) -> Tensor:
    """`scatter` that multiplies."""

def scatter_max(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = -1) -> Tensor:
    """`scatter` that keeps the larger."""

def scatter_min(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = -1) -> Tensor:
    """`scatter` that keeps the smaller."""

def index_add(x: Tensor, indices: Tensor, updates: Operand, /, axis: int = 0) -> Tensor:
    """`x` with `updates` added where `take` reads."""

def sum(
    x: Tensor,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: builtins.bool = False,
) -> Tensor:
    """The sum."""

def prod(
    x: Tensor,
    /,
    *,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    keepdims: builtins.bool = False,
) -> Tensor:
    """The product."""

def max(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """The largest element, or NaN if any is."""

def min(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """The smallest element, or NaN if any is."""

def mean(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """The arithmetic mean."""

def var(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: builtins.bool = False) -> Tensor:
    """The variance."""

def std(x: Tensor, /, *, axis: Axes = None, correction: float = 0.0, keepdims: builtins.bool = False) -> Tensor:
    """The standard deviation."""

def logsumexp(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """`log(sum(exp(x)))` without overflow."""

def all(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """Whether no element is zero."""

def any(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """Whether any element is not zero."""

def count_nonzero(x: Tensor, /, *, axis: Axes = None, keepdims: builtins.bool = False) -> Tensor:
    """How many elements are not zero."""

def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: builtins.bool = False) -> Tensor:
    """The first position of the largest element."""

def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: builtins.bool = False) -> Tensor:
    """The first position of the smallest element."""

def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: builtins.bool = False,
) -> Tensor:
    """The running sum."""

def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: builtins.bool = False,
) -> Tensor:
    """The running product."""

def diff(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences between neighbours."""

class TopK(NamedTuple):
    """What `topk` gives."""
    values: Tensor
    indices: Tensor

class Unique(NamedTuple):
    """What `unique_all` gives."""
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

class UniqueCounts(NamedTuple):
    """What `unique_counts` gives."""
    values: Tensor
    counts: Tensor

class UniqueInverse(NamedTuple):
    """What `unique_inverse` gives."""
    values: Tensor
    inverse_indices: Tensor

def sort(x: Tensor, /, *, axis: int = -1, descending: builtins.bool = False, stable: builtins.bool = True) -> Tensor:
    """The elements in order."""

def argsort(x: Tensor, /, *, axis: int = -1, descending: builtins.bool = False, stable: builtins.bool = True) -> Tensor:
    """The positions that put the elements in order."""

def topk(x: Tensor, /, k: int, axis: int = -1, largest: builtins.bool = True) -> TopK:
    """The `k` largest or smallest elements, and their positions."""

def searchsorted(
    x1: Tensor,
    x2: Operand,
    /,
    *,
    side: str = 'left',
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each of `x2` would go in the ascending vector `x1`."""

def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """The positions of the elements that are not zero: a vector for each axis."""

def unique_values(x: Tensor, /) -> Tensor:
    """The distinct elements, in ascending order."""

def unique_counts(x: Tensor, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""

def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """The distinct elements, and each element's place among them."""

def unique_all(x: Tensor, /) -> Unique:
    """The distinct elements, with first positions, places and counts."""

def matmul(x1: Tensor, x2: Tensor, /, *, dtype: DTypeLike | None = None) -> Tensor:
    """`x1 @ x2`, in the promoted type or a wider `dtype`."""

def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    """The sum of `conj(x1) * x2` along an axis."""

def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | Sequence[Sequence[int]] = 2) -> Tensor:
    """The sum of products over pairs of axes."""

def einsum(equation: str, /, *operands: Tensor) -> Tensor:
    """Einstein summation in NumPy's notation."""

class QuantizationScheme(NamedTuple):
    """How values become integers; see `quantized_dtype`."""
    bits: int
    granularity: str
    block_size: int
    affine: builtins.bool

def quantized_dtype(
    bits: int = 8,
    *,
    granularity: str = 'block',
    block_size: int = 32,
    affine: builtins.bool = False,
) -> DType:
    """The dtype of a scheme, whose scales are for each 'tensor', 'channel' or 'block'."""

def scheme_of(dtype: DTypeLike, /) -> QuantizationScheme:
    """The scheme of a quantized dtype."""

def quantize(x: Tensor, /, scheme: DTypeLike | None = None, axis: int = -1) -> Tensor:
    """A finite float tensor in blocks along an axis. The default scheme is the device's."""

def _quantize_slots(
    paths: Sequence[str],
    tensors: Sequence[Tensor],
    axes: Sequence[int | None],
    scheme: DTypeLike | None,
    include: Any,
    /,
) -> list[Tensor]: ...

def quantized_row_bytes(scheme: DTypeLike, length: int) -> int | None:
    """The bytes that a run of `length` elements takes, or None if they do not fill its blocks."""

def dequantize(x: Tensor, /, dtype: DTypeLike = 'f32') -> Tensor:
    """The values that a quantized tensor stands for."""

def quantized_axis(x: Tensor, /) -> int:
    """The axis along which the blocks of a quantized tensor run."""

def quantized_bytes(x: Tensor, /) -> Tensor:
    """The blocks of a quantized tensor as uint8: its other axes, then the bytes of each run of blocks."""

def from_quantized_bytes(bytes: Tensor, scheme: DTypeLike, length: int) -> Tensor:
    """The quantized tensor whose last axis has `length` elements, in these blocks."""

def eval(*trees: Tree) -> None:
    """Computes every tensor in the trees, together, and waits."""

def submit(*trees: Tree) -> None:
    """Starts to compute the trees together, and does not wait. Inside `compile` it does nothing."""

def explain(*trees: Tree, target: str | None = None) -> str:
    """The kernels that `eval` would run, as text. With a target such as 'mlir', their source."""

def stats() -> dict[str, float]:
    """Counters of kernels and memory for the whole process."""

def reset_peak_memory() -> None:
    """Lowers `bytes_peak` to `bytes_live`."""

class TunedKernel(NamedTuple):
    """What tuning found for one class of kernels."""
    size_class: str
    choices: dict[str, int]
    default_seconds: float
    tuned_seconds: float
    candidates: int
    rejected: int
    near_peak: builtins.bool

class TuneReport(NamedTuple):
    """What one call of `tune` did."""
    kernels: list[TunedKernel]
    skipped: int
    file: str

def tune(
    work: Callable[[], Tree],
    /,
    *,
    seconds: float = 30.0,
    file: Path | None = None,
    on_result: Callable[[TunedKernel], object] | None = None,
) -> TuneReport:
    """Calls `work` once, evaluates its result, and tunes what that ran. The results apply at once, and
    are added to `file`, by default one in the cache; an empty path saves nothing."""

def tune_common_sizes(
    device: DeviceLike | None = None,
    *,
    seconds: float = 30.0,
    file: Path | None = None,
    on_result: Callable[[TunedKernel], object] | None = None,
) -> TuneReport:
    """Tunes a spread of common sizes of matmul, attention and convolution."""

def load_tuning(path: Path) -> None:
    """Puts the choices in a file that `tune` wrote in place of the current ones."""

def set_accelerate_library(path: Path) -> None:
    """Names the library that tuning offers for matmuls on the cpu. An empty path names none."""

def clear_tuning() -> None:
    """Returns this process to the default choices."""

class ThroughputKey(NamedTuple):
    """Which peak of a device to measure."""
    kind: str
    dtype: DType | None = None
    bytes: int | None = None

class Throughput(NamedTuple):
    """A measured peak."""
    key: ThroughputKey
    count: int  # type: ignore[assignment]
    seconds: float
    per_second: float

def throughput_keys(device: DeviceLike | None = None) -> list[ThroughputKey]:
    """The keys that `frit throughput` measures."""

def matmul_key(device: DeviceLike, dtype: DTypeLike) -> ThroughputKey:
    """The key whose peak bounds a matmul on a dtype."""

def device_throughput(
    device: DeviceLike | None = None,
    keys: Sequence[ThroughputKey] | None = None,
) -> list[Throughput]:
    """Measures the peak of each `ThroughputKey`, or of all `throughput_keys`."""

class KernelProfile(NamedTuple):
    """All launches of one kernel on one set of shapes."""
    name: str
    device: str
    shapes: str
    operations: list[str]
    dtype: DType
    calls: int
    seconds: float
    flops: float
    bytes: float
    at_most: builtins.bool
    arithmetic_seconds: float
    memory_seconds: float
    roofline_share: float

class CompiledKernel(NamedTuple):
    """A kernel that was new, and why."""
    name: str
    reason: str

class Compilation(NamedTuple):
    """Kernels that a device prepared together."""
    device: str
    start: float
    seconds: float
    compiled: int
    kernels: list[CompiledKernel]

class ProfileEvent(NamedTuple):
    """One launch of a kernel, by its place in `Profile.kernels`, or with -1 the making of a plan."""
    kernel: int
    thread: int
    start: float
    seconds: float

class DevicePeak(NamedTuple):
    """A peak with which kernels are compared."""
    device: str
    throughput: Throughput

@final
class Profile:
    """What a `Profiler` saw."""
    @property
    def seconds(self) -> float:
        """How long the recording lasted."""
    @property
    def planning_seconds(self) -> float:
        """The time spent turning graphs into kernels."""
    @property
    def kernels(self) -> list[KernelProfile]:
        """The kernels that ran."""
    @property
    def compilations(self) -> list[Compilation]:
        """Each time that new kernels were prepared."""
    @property
    def events(self) -> list[ProfileEvent]:
        """The launches, up to `max_events`."""
    @property
    def peaks(self) -> list[DevicePeak]:
        """The peaks that the roofline uses."""
    def table(self, rows: int = 30) -> str:
        """The first kernels, and the reasons for compiling, as text."""
    def trace(self) -> str:
        """JSON that Perfetto opens."""
    def roofline_svg(self) -> str:
        """The roofline plot, as the text of an SVG image."""

@final
class Profiler:
    """Records kernels from when it is made, until `stop` or the end of its `with` block."""
    def __init__(self, *, roofline: builtins.bool = True, max_events: int = 1000000) -> None: ...
    def stop(self) -> Profile:
        """Ends the recording, and gives the `Profile`; the same at each call."""
    def __enter__(self) -> Profiler: ...
    def __exit__(self, *args: object) -> None: ...

@final
class _Traces:
    def __init__(self) -> None: ...
    def call(self, arg0: Any, arg1: Any, arg2: Any, /) -> Any: ...

def _call_mapped(arg0: Any, arg1: Any, arg2: Any, /) -> Any: ...

def _call_recomputed(arg0: Any, arg1: Any, /) -> Any: ...

def _set_module_type(arg: Any, /) -> None: ...

def _as_state(old: Tensor, new: Tensor) -> Tensor: ...

def _flatten(arg: Any, /) -> Any: ...

def _rebuild(arg0: Any, arg1: Any, /) -> Any: ...

def stop_gradient(x: Tensor, /) -> Tensor:
    """`x`, through which no gradient flows."""

def _value_and_grad(arg0: Any, arg1: Any, /) -> Any: ...

def _jvp(arg0: Any, arg1: Any, arg2: Any, /) -> Any: ...

def _vjp(arg0: Any, arg1: Any, /) -> Any: ...

def _custom_gradient(arg0: Any, arg1: Any, arg2: Any, /) -> Any: ...

def _scan(arg0: Any, arg1: Any, arg2: Any, arg3: Any, arg4: builtins.bool, /) -> Any: ...

from . import _nn as _nn

from . import _distributed as _distributed

from . import _training as _training

from . import _random as _random

class TensorInfo(NamedTuple):
    """A tensor in a file. Its dtype is None if frit has no such one."""
    name: str
    dtype: DType | None
    shape: tuple[int, ...]
    bytes: int
    dtype_name: str

class FileInfo(NamedTuple):
    """What `inspect` gives."""
    format: str
    tensors: list[TensorInfo]
    metadata: dict[str, str]

def load(path: Path, device: DeviceLike | None = None) -> dict[str, Tensor] | Any:
    """The tensors of a safetensors, GGUF, .npz or PyTorch file or of an index of shards, by name; or the
    tensor of a .npy file. The file is mapped."""

def load_tensor(path: Path, device: DeviceLike | None = None) -> Tensor:
    """The only tensor of a file."""

def inspect(path: Path) -> FileInfo:
    """The format, the tensors and the metadata of a file, without reading its data."""

def save(
    path: Path,
    tree: Tree,
    *,
    metadata: dict[str, Any] | None = None,
    max_shard_bytes: int | None = None,
) -> None:
    """Writes the tensors of a tree, under their dotted paths, as a .safetensors, .gguf or .npz file, or
    as shards with a .safetensors.index.json; or one tensor as a .npy file."""

from . import _gguf as _gguf

def _convert(input: Any, output: Any, dtype: Any, max_shard_bytes: Any, **hub_options: Any) -> None: ...

from . import _onnx as _onnx

@final
class Tokenizer:
    """Turns text into tokens and back."""
    @staticmethod
    def load(path: Path) -> Tokenizer:
        """Reads a tokenizer.json, or the one in a folder."""
    @staticmethod
    def from_json(json: str) -> Tokenizer:
        """Reads the content of a tokenizer.json."""
    @property
    def size(self) -> int:
        """One more than the highest id."""
    def encode(
        self,
        /,
        text: str,
        *,
        add_special_tokens: builtins.bool = True,
        max_length: int | None = None,
        lowercase: builtins.bool = False,
    ) -> list[int]:
        """The tokens of a text, cut to max_length with the special tokens around it kept."""
    def decode(
        self,
        /,
        tokens: Sequence[int],
        *,
        skip_special_tokens: builtins.bool = False,
        continues_text: builtins.bool = False,
    ) -> str:
        """The text of a list of tokens."""
    def find(self, /, spelling: str) -> int | None:
        """The token that the vocabulary spells this way, or None."""
    def contains(self, /, token: int) -> builtins.bool:
        """Whether this is one of its ids."""

@final
class TextStream:
    """Decodes tokens as they come."""
    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        skip_special_tokens: builtins.bool = False,
        continues_text: builtins.bool = False,
    ) -> None: ...
    def push(self, /, token: int) -> str:
        """The whole characters that a token completes."""
    def finish(self, /) -> str:
        """The text that is still held back. The stream then starts anew."""

from . import _hub as _hub

from . import _models as _models

def load_image(path: Path, device: DeviceLike | None = None) -> Tensor:
    """The pixels of a JPEG or PNG file: uint8 of [height, width, 3], upright, without transparency."""

def decode_image(bytes: bytes, device: DeviceLike | None = None) -> Tensor:
    """What `load_image` gives for a file with this content."""

def save_image(path: Path, pixels: Tensor) -> None:
    """Writes uint8 of [height, width], or with 1, 3 or 4 channels last, as `.png`, `.jpg` or `.jpeg`."""
