"""Node tests with one thing broken. Each must give a result or an error, and never crash or hang."""

import random

import numpy as np
import onnx
import pytest
from onnx import helper

import frit
from onnx_cases import load_cases

NUMBERS = [0, 1, -1, 2, -2, 3, 7, 64, 2**30, 2**31, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 1e-30, 1e30, -1e30, float("inf"), float("nan")]
MOST_COMPUTED = 4096  # Elements of a result. A larger one may be what the model asks for.
ROUNDS = 30

OPERATORS = {entry.name: entry for entry in frit.onnx.supported_operators()}
CASES = {}
for case in load_cases().values():
    nodes = onnx.load_from_string(case.model).graph.node
    is_small = case.in_scope and all(x.size <= MOST_COMPUTED for x in case.data[0][0])
    if is_small and len(nodes) == 1 and nodes[0].op_type in OPERATORS:
        CASES.setdefault(nodes[0].op_type, []).append(case)


def changed_list(draw, values, choices):
    place = draw.randrange(len(values) + 1)
    options = [values[:place], values + values, [draw.choice(choices)] * len(values)]
    return draw.choice([*options, [*values[:place], draw.choice(choices), *values[place + 1 :]]])


def change_attribute(draw, model, inputs):
    node = model.graph.node[0]
    names = [attribute.name for attribute in node.attribute] + list(OPERATORS[node.op_type].attributes)
    if not names:
        return
    name = draw.choice(names)
    attribute = next((found for found in node.attribute if found.name == name), None)
    if attribute is None:
        number = draw.choice(NUMBERS)
        value = draw.choice([number, number, [number] * draw.choice([1, 2, 4]), draw.choice(REALS)])
        node.attribute.append(helper.make_attribute(name, value))
    elif draw.random() < 0.15:
        node.attribute.remove(attribute)
    elif attribute.type == attribute.INT:
        attribute.i = draw.choice(NUMBERS)
    elif attribute.type == attribute.FLOAT:
        attribute.f = draw.choice(REALS)
    elif attribute.type == attribute.STRING:
        attribute.s = bytes(changed_list(draw, list(attribute.s), b".,->ai"))
    else:
        for values, choices in [
            (attribute.ints, NUMBERS),
            (attribute.floats, REALS),
            (attribute.strings, [b""]),
        ]:
            if values:
                values[:] = changed_list(draw, list(values), choices)


def change_wiring(draw, model, inputs):
    node = model.graph.node[0]
    if draw.random() < 0.7:
        node.input[:] = changed_list(draw, list(node.input), ["", *node.input])
    elif draw.random() < 0.5:
        node.output.extend(f"more{place}" for place in range(draw.randint(1, 3)))
    else:
        model.opset_import[0].version = draw.randint(1, 26)


def change_input(draw, model, inputs):
    if not inputs:
        return
    name = draw.choice(list(inputs))
    x, kind = inputs[name], draw.random()
    if kind < 0.5:
        inputs[name] = np.resize(x, changed_list(draw, list(x.shape), [0, 0, 1, 2, 3])[:5])
    elif kind < 0.6:
        inputs[name] = np.ones(x.shape, draw.choice(["?", "u1", "i8", "f2", "f8", "c8"]))
    else:
        values = changed_list(draw, x.ravel().tolist(), NUMBERS if x.dtype.kind in "iu" else REALS)
        with np.errstate(all="ignore"):
            inputs[name] = np.resize(np.array(values), x.shape).astype(x.dtype)


def run_mutant(operator, seed):
    draw = random.Random(f"{operator} {seed}")
    case = draw.choice(CASES[operator])
    model = onnx.load_from_string(case.model)
    inputs = {port.name: x for port, x in zip(model.graph.input, case.data[0][0], strict=True)}
    for port in [*model.graph.input, *model.graph.output]:
        port.ClearField("type")  # Or the call's own checks would stop most of these.
    for _ in range(draw.choice([1, 1, 2, 3])):
        draw.choice([change_attribute, change_wiring, change_input, change_input])(draw, model, inputs)
    if sum(x.size for x in inputs.values()) > 4 * MOST_COMPUTED:
        return
    try:
        outputs = frit.onnx.parse(model.SerializeToString(), "reference")(inputs)
        frit.eval([y for y in outputs if y.size <= MOST_COMPUTED])
    except (ValueError, TypeError, IndexError, OSError) as error:
        # What the standard library throws does not say where.
        assert operator in str(error) or str(error).startswith("onnx"), f"seed {seed}"


@pytest.mark.parametrize("operator", sorted(CASES))
def test_a_broken_node_gives_a_result_or_a_clear_error(operator):
    for seed in range(ROUNDS):
        run_mutant(operator, seed)
