"""The Array API's inspection functions."""

from frit import _frit
from frit._frit import Device, DType

STANDARD_DTYPES = (
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float32", "float64", "complex64", "complex128"),
)


class NamespaceInfo:
    """What frit offers, in the standard's terms."""

    def capabilities(self) -> dict[str, bool | int]:
        """The optional parts of the standard that frit has."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _frit._max_rank}

    def default_device(self) -> Device:
        """Where tensors are made when no device is given."""
        return Device()

    def devices(self) -> list[Device]:
        """Every device that works on this machine."""
        return list(_frit.devices())

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """The dtypes that a device uses when none is given."""
        defaults = Device(device).defaults()
        return {
            "real floating": defaults.floating,
            "complex floating": _frit.result_type(defaults.floating, _frit.complex64),
            "integral": defaults.integer,
            "indexing": defaults.integer,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Those of the standard's dtypes that a device computes on, by name."""
        return {
            name: _frit.dtype(name)
            for name in STANDARD_DTYPES
            if Device(device).supports(name) and (kind is None or _frit.isdtype(name, kind))
        }
