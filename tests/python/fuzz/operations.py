"""The kinds of step that a random program is made of.

Each takes a generator and the name and shape of one value, and gives an expression and its `Rule`.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """How a step carries and adds error."""

    # By how much it can multiply an error of its inputs: a number, "product", "sum" or "exp".
    # None if it jumps.
    gain: float | str | None = None
    ulps: float = 0  # By which a device may differ from the reference.
    # Of a float sum: the same sum over magnitudes, with {0}, {1}... for those of the inputs.
    magnitude: str | None = None
    loosens_zeros: bool = False
    reads_sign_of_zero: bool = False
    takes_modulus: bool = False  # Whether it is exact on reals, but calls `hypot` on a complex value.


MOVE = Rule(gain=1)
CHOOSE = Rule(gain=1, loosens_zeros=True)
JUMP = Rule()
SIGNED = Rule(reads_sign_of_zero=True)

UNARY = {
    "-{}": MOVE,
    "abs({})": Rule(gain=1, ulps=4),
    "square({})": Rule(gain="product"),
    "nn.relu({})": CHOOSE,
    "exp({})": Rule(gain="exp", ulps=5),
    "tanh({})": Rule(gain=1, ulps=5),
    "erf({})": Rule(gain=1.2, ulps=5),
    "log({})": Rule(ulps=5),
    **dict.fromkeys(["sqrt({})", "sign({})"], Rule(takes_modulus=True)),
    **dict.fromkeys(["floor({})", "round({})", "~{}", "isnan({})"], JUMP),
    **dict.fromkeys(["real({})", "conj({})"], MOVE),
}
BINARY = {
    "{} + {}": MOVE,
    "{} - {}": MOVE,
    "{} * {}": Rule(gain="product"),
    "maximum({}, {})": CHOOSE,
    "minimum({}, {})": CHOOSE,
    **dict.fromkeys(["{} / {}", "{} // {}", "{} % {}", "copysign({}, {})"], SIGNED),
    **dict.fromkeys(["{} < {}", "{} == {}", "{} & {}", "{} ^ {}", "{} << {}", "{} >> {}"], JUMP),
}
DTYPES = [
    "bool",
    "u8",
    "u16",
    "u32",
    "u64",
    "i8",
    "i16",
    "i32",
    "i64",
    "f8e4m3",
    "f8e5m2",
    "f16",
    "bf16",
    "flex32",
    "f32",
    "f64",
    "c64",
    "c128",
]


def unary(g, x, shape):
    form, rule = g.rng.choice(list(UNARY.items()))
    return form.format(x), rule


def binary(g, x, shape):
    form, rule = g.rng.choice(list(BINARY.items())[: 3 if g.rng.random() < 0.6 else None])
    operands = [x, g.rng.choice(["2", "3", "0.5"]) if g.rng.random() < 0.2 else g.broadcastable(shape, x)]
    g.rng.shuffle(operands)
    return form.format(*operands), rule


def where(g, x, shape):
    condition = g.broadcastable(shape, x)
    return f"where({condition} > 0, {x}, {g.broadcastable(shape, x)})", JUMP


def cast(g, x, shape):
    return f"astype({x}, dtype('{g.dtype()}'))", JUMP


def count_up(g, x, shape):
    return f"{x} + reshape(arange({math.prod(shape)}, dtype=int32) % 7, {shape})", MOVE


def reshape(g, x, shape):
    sizes = [1] * g.rng.randint(1, 4)
    left = math.prod(shape)
    factor = 2
    while left > 1:
        while left % factor == 0:
            sizes[g.rng.randrange(len(sizes))] *= factor
            left //= factor
        factor += 1
    sizes[0] *= left
    return f"reshape({x}, {tuple(sizes)})", MOVE


def permute(g, x, shape):
    return f"permute_dims({x}, {tuple(g.rng.sample(range(len(shape)), len(shape)))})", MOVE


def window(g, shape):
    def one(size):
        if g.rng.random() < 0.5:
            return slice(None)
        step = g.rng.choice([1, 1, 1, 2, 3, -1, -2])
        ends = sorted([g.rng.randint(0, size // 2), g.rng.randint(size // 2, size)])
        return (
            slice(*ends[:: 1 if step > 0 else -1], step) if g.rng.random() < 0.7 else slice(None, None, step)
        )

    slices = [one(size) for size in shape]
    text = ", ".join(
        ":".join("" if part is None else str(part) for part in (s.start, s.stop, s.step)) for s in slices
    )
    return text or "...", tuple(len(range(size)[s]) for size, s in zip(shape, slices, strict=True))


def cut(g, x, shape):
    return f"{x}[{window(g, shape)[0]}]", MOVE


def broadcast(g, x, shape):
    axis = g.rng.randint(0, len(shape))
    return f"broadcast_to(expand_dims({x}, axis={axis}), {(*shape[:axis], g.size(), *shape[axis:])})", MOVE


def resized(g, shape, size=None):
    axis = g.rng.randrange(len(shape))
    return axis, (*shape[:axis], g.size() if size is None else size(shape[axis]), *shape[axis + 1 :])


def concat(g, x, shape):
    axis, other = resized(g, shape)
    parts = [x, g.shaped(other, x), *[x] * g.rng.randint(0, 1)]
    g.rng.shuffle(parts)
    return f"concat([{', '.join(parts)}], axis={axis})", MOVE


def pad(g, x, shape):
    return f"pad({x}, {[(g.rng.randint(0, 2), g.rng.randint(0, 2)) for _ in shape]})", MOVE


def update(g, x, shape):
    axis, patch = resized(g, shape, lambda size: g.rng.randint(0, size))
    return (
        f"update_slice({x}, {g.shaped(patch, x)}, {axis}, {g.rng.randint(0, shape[axis] - patch[axis])})",
        MOVE,
    )


def assign(g, x, shape):
    text, patch = window(g, shape)
    return f"assigned({x}, index[{text}], {g.shaped(patch, x)})", MOVE


def gather(g, x, shape):
    axis, picked = resized(g, shape)
    if g.rng.random() < 0.5:
        return f"take({x}, places({g.seed()}, {picked[axis]}, {shape[axis]}), axis={axis})", MOVE
    return f"take_along_axis({x}, places({g.seed()}, {picked}, {shape[axis]}), axis={axis})", MOVE


def scatter(g, x, shape):
    axis, picked = resized(g, shape)
    name = g.rng.choice(["scatter", "scatter_add", "scatter_max"])
    indices = f"places({g.seed()}, {picked}, {shape[axis]})"
    return f"{name}({x}, {indices}, {g.shaped(picked, x)}, axis={axis})", Rule(loosens_zeros=True)


def axes_of(g, shape):
    if g.rng.random() < 0.5:
        return (len(shape) - 1,)
    return tuple(sorted(g.rng.sample(range(len(shape)), g.rng.randint(1, len(shape)))))


def summing(call):
    return Rule(gain="sum", magnitude=call, loosens_zeros=True)


def reduce(g, x, shape):
    arguments = f"axis={axes_of(g, shape)}, keepdims={g.rng.random() < 0.6}"
    name = g.rng.choice(["sum", "sum", "sum", "max", "min", "any", "argmax"])
    if name == "argmax":
        return f"argmax({x}, axis={g.rng.randrange(len(shape))})", JUMP
    rule = {"sum": summing(f"sum({{0}}, {arguments})"), "any": JUMP}.get(name, CHOOSE)
    return f"{name}({x}, {arguments})", rule


def centre(g, x, shape):
    return f"{x} - max({x}, axis={axes_of(g, shape)}, keepdims=True)", Rule(gain=2, loosens_zeros=True)


def scan(g, x, shape):
    call = f"cumulative_sum({{0}}, axis={g.rng.randrange(len(shape))})"
    return call.format(x), summing(call)


def sort(g, x, shape):
    name = g.rng.choice(["sort", "argsort"])
    call = f"{name}({x}, axis={g.rng.randrange(len(shape))}, descending={g.rng.random() < 0.5})"
    return call, MOVE if name == "sort" else JUMP


def matmul(g, x, shape):
    batch = shape[:-2] if g.rng.random() < 0.5 else ()
    if g.rng.random() < 0.5:
        return f"{x} @ {g.shaped((*batch, shape[-1], g.size()), x)}", summing("{0} @ {1}")
    return f"{x} @ {g.shaped((*batch, g.size(), shape[-1]), x)}.mT", summing("{0} @ {1}.mT")


# Each with its weight, and whether it needs an axis.
KINDS = [
    (unary, 4, False),
    (binary, 12, False),
    (where, 1, False),
    (cast, 2, False),
    (count_up, 0.5, False),
    (reshape, 4, False),
    (permute, 3, False),
    (cut, 3, False),
    (broadcast, 1, False),
    (concat, 1, True),
    (pad, 0.5, True),
    (update, 0.7, True),
    (assign, 0.7, False),
    (gather, 1, True),
    (scatter, 0.7, True),
    (reduce, 5, True),
    (centre, 1, True),
    (scan, 0.7, True),
    (sort, 0.5, True),
    (matmul, 2.5, True),
]
