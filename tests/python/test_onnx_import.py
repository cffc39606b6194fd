"""The ONNX importer: files, inputs, functions, control flow, caching, training and attention in pieces."""

import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper, parser

import frit
from model_support import run_program

RANDOM = np.random.default_rng(0)
HEADER = '<ir_version: 10, opset_import: ["": 20, "local": 1]>'
LINEAR = "g (float[N, 3] x) => (float[N, 2] y) { y = MatMul(x, w) }"


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def build(text, **initializers):
    model = parser.parse_model(HEADER + text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in initializers.items())
    return model


def imported(model, device="reference"):
    return frit.onnx.parse(model.SerializeToString(), device)


def agrees(model, feeds, device="reference"):
    ours, theirs = imported(model, device), onnxruntime.InferenceSession(model.SerializeToString())
    for feed in feeds:
        for got, wanted in zip(ours(feed), theirs.run(None, feed), strict=True):
            np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-5, atol=1e-5, strict=True)
    return ours


def holding(tensor):
    graph = helper.make_graph([], "g", [], [helper.make_empty_tensor_value_info("w")])
    is_sparse = isinstance(tensor, onnx.SparseTensorProto)
    (graph.sparse_initializer if is_sparse else graph.initializer).append(tensor)
    return helper.make_model(graph)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("element_type", [*range(1, 8), *range(9, 18), 19])
def test_initializers_are_read_in_every_encoding(element_type, raw):
    wanted = np.array([[0, 1, -2], [3, 0, 96]]).astype(helper.tensor_dtype_to_np_dtype(element_type))
    tensor = helper.make_tensor("w", element_type, (2, 3), wanted.tobytes() if raw else wanted, raw)
    (got,) = frit.onnx.backend.prepare(holding(tensor), "reference").run([])
    assert (got.dtype, got.shape, got.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(indices):
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    tensor = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), (2, 3))
    assert imported(holding(tensor))({})[0].tolist() == [[0, 7, 0], [0, 0, 8]]
    tensor.dims[1] = 2
    with pytest.raises(OSError, match="outside"):
        imported(holding(tensor))


def test_a_tiny_sparse_tensor_cannot_take_much_memory():
    values, indices = numpy_helper.from_array(np.float32([7]), "w"), numpy_helper.from_array(np.int64([1]))
    with pytest.raises(OSError, match="under the limit of one in 16384"):
        imported(holding(helper.make_sparse_tensor(values, indices, (2**27,))))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"dims": [1 << 40], "raw_data": b"1234"}, "has 4 bytes"),
        ({"dims": [1 << 40], "float_data": [1]}, "has 1 numbers"),
        ({"dims": [1 << 40] * 2}, "too large"),
        ({"dims": [-1]}, "size -1"),
        ({"dims": [1] * 33}, "33 axes"),
    ],
)
def test_sizes_are_checked(fields, message):
    with pytest.raises(OSError, match=message):
        imported(holding(TensorProto(name="w", data_type=TensorProto.FLOAT, **fields)))


def with_external_data(folder, location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(holding(tensor).SerializeToString())
    return folder / "model.onnx"


def test_external_data(tmp_path):
    (tmp_path / "données").mkdir()
    (tmp_path / "données/w").write_bytes(b"abc" + np.float32([1, 2]).tobytes())
    path = with_external_data(tmp_path, "données/w", offset=3, length=8)
    assert frit.onnx.load(path)({})[0].tolist() == [1, 2]
    with pytest.raises(OSError, match="loaded from its file"):
        frit.onnx.parse(path.read_bytes())
    for entries, message in [
        ({"offset": 4}, "truncated"),
        ({"offset": -1}, "-1"),
        ({"length": 4}, "needs 8"),
    ]:
        with pytest.raises(OSError, match=message):
            frit.onnx.load(with_external_data(tmp_path, "données/w", **entries))
    with pytest.raises(FileNotFoundError, match="missing"):
        frit.onnx.load(with_external_data(tmp_path, "missing"))


def test_external_data_stays_in_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model-other"
    folder.mkdir()
    outside.write_bytes(bytes(8))
    (folder / "link").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for location in ["../model-other", "a/../../model-other", outside, "link", "up/model-other", "", "."]:
        with pytest.raises(OSError, match="not a file in the model's folder"):
            frit.onnx.load(with_external_data(folder, location))


def test_external_data_in_a_cache_of_links(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    (blobs / "1").write_bytes(np.float32([1, 2]).tobytes())
    (snapshot / "data").symlink_to(blobs / "1")
    (snapshot / "model.onnx").symlink_to(with_external_data(blobs, "data"))
    assert frit.onnx.load(snapshot / "model.onnx")({})[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (build(LINEAR, w=normal(3, 2)).SerializeToString()[:40], "truncated"),
        (build(LINEAR).SerializeToString(), "'w' is read before"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_called_what_it_is(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(OSError, match=f"m.onnx: .*{message}"):
        frit.onnx.load(tmp_path / "m.onnx")


def test_one_error_lists_all_that_is_unsupported():
    model = build("""g (float[2] x, string[1] s, bool c) => (float[2] y) {
        a = Frobnicate(x)
        b = local.Mystery(a)
        d = Relu<slope = 1>(b)
        e = Cast<to = 22>(d)
        y = If(c) <then_branch = t () => (float[2] p) { p = Inner(x) },
                   else_branch = f () => (float[2] q) { q = Identity(x) }>
    }""")
    with pytest.raises(ValueError, match="does not support") as error:
        imported(model)
    for part in ["Frobnicate", "local.Mystery", "slope of Relu", "type int4", "type string", "Inner"]:
        assert part in str(error.value)
    assert not frit.onnx.backend.is_compatible(model)


def test_inputs_are_checked():
    model = imported(build(LINEAR, w=normal(3, 2)))
    assert model.inputs == [("x", frit.float32, (-1, 3))]
    assert model.outputs == [("y", frit.float32, (-1, 2))]
    for inputs, kind, message in [
        ({}, ValueError, "'x' is missing"),
        ({"z": normal(1, 3)}, ValueError, "no input 'z'; it takes 'x'"),
        ({"x": np.zeros((1, 3))}, TypeError, "must be f32, but is f64"),
        ({"x": normal(1, 4)}, ValueError, r"\[-1, 3\].*\[1, 4\]"),
        ({"x": normal(3)}, ValueError, "shape"),
        ([normal(1, 3)], TypeError, "dict"),
    ]:
        with pytest.raises(kind, match=message):
            model(inputs)


def test_an_error_names_its_node():
    model = build(LINEAR, w=normal(4, 2))
    model.graph.node[0].name = "head"
    with pytest.raises(ValueError, match="MatMul 'head': "):
        imported(model)({"x": normal(1, 3)})


def test_functions_take_attributes_and_call_each_other():
    model = build("""g (float[N] x) => (float[N] y, float[N] z) {
        y = local.Twice<slope = 0.5>(x)
        z = local.Twice(x)
    }
    <domain: "local", opset_import: ["": 20, "local": 1]>
    Twice <slope: float = 0.25> (a) => (b) { t = local.Leak<s: float = @slope>(a)  b = Add(t, t) }
    <domain: "local", opset_import: ["": 20]>
    Leak <s> (a) => (b) { b = LeakyRelu<alpha: float = @s>(a) }""")
    assert [y.tolist() for y in imported(model)({"x": np.float32([-4, 1])})] == [[-4, 2], [-2, 2]]


def test_a_function_that_calls_itself_is_an_error():
    model = build("""g (float[N] x) => (float[N] y) { y = local.Again(x) }
    <domain: "local", opset_import: ["local": 1]> Again (a) => (b) { b = local.Again(a) }""")
    with pytest.raises(OSError, match="nest deeper"):
        imported(model)


def test_a_loop_reads_outer_values_and_stops_on_its_data():
    model = build("""g (float[2] x, float limit, int64 most) => (float[2] y, float[N, 2] all) {
        step = Abs(x)
        go = Constant<value = bool {1}>()
        y, all = Loop(most, go, x) <
            body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
            t = Add(s, step)
            top = ReduceMax<keepdims = 0>(t)
            d = Less(top, limit)
            u = If(d) <then_branch = p () => (float[2] m) { m = Neg(t) },
                       else_branch = q () => (float[2] n) { n = Mul(t, step) }>
        }>
    }""")
    x = np.float32([1, -2])
    limits = [(5, 99), (9, 99), (9, 2), (9, 0)]
    agrees(model, [{"x": x, "limit": np.array(a, np.float32), "most": np.array(b)} for a, b in limits])


def test_scan_follows_its_axes_and_directions():
    model = build("""g (float[2] s, float[2, N] x) => (float[2] y, float[2, N] all) {
        y, all = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                             scan_output_axes = [-1], scan_output_directions = [1],
                             body = b (float[2] a, float[2] e) => (float[2] t, float[2] u) {
            t = Sub(e, a)
            u = Mul(t, e)
        }>
    }""")
    agrees(model, [{"s": normal(2), "x": normal(2, length)} for length in (1, 4)])


def test_shapes_and_weights_cost_no_kernel_in_a_later_call():
    model = build(
        """g (float[A, B, 3] x) => (float[N, 3] y) {
        s = Shape<end = 2>(x)
        n = ReduceProd(s)
        three = Constant<value_ints = [3]>()
        target = Concat<axis = 0>(n, three)
        flat = Reshape(x, target)
        square = MatMul(w, w)
        y = MatMul(flat, square)
    }""",
        w=normal(3, 3),
    )
    feeds = [{"x": normal(2, 4, 3)}, {"x": normal(5, 1, 3)}]
    ours = agrees(model, feeds, frit.Device())
    before = frit.stats()["kernels_launched"]
    frit.eval(ours(feeds[0]))
    assert frit.stats()["kernels_launched"] == before + 1


def test_a_model_is_fine_tuned(device):
    x, w, target = normal(8, 3), normal(3, 2), normal(3, 2)
    model = imported(build(LINEAR, w=w), device)
    inputs, wanted = {"x": frit.asarray(x)}, frit.asarray(x @ target)
    np.testing.assert_allclose(np.asarray(model(inputs)[0]), x @ w, atol=1e-5)
    gradient = frit.grad(lambda m: frit.sum((m(inputs)[0] - wanted) ** 2))
    optimizer = frit.optim.SGD(lr=0.01)
    for step in [gradient, frit.compile(gradient)]:
        optimizer.step(model, step(model))
        w = w - 0.01 * 2 * x.T @ (x @ w - x @ target)
        np.testing.assert_allclose(np.asarray(model(inputs)[0]), x @ w, atol=1e-5)


@pytest.mark.parametrize("depth", [300, 1024])
@pytest.mark.parametrize("node", ["MatMul(x, w)", "Gemm(x, w)", "Gemm<transB = 1>(x, w)"])
def test_a_large_weight_keeps_its_values_in_its_new_layout(node, depth, tmp_path):
    weight = normal(70, depth) / 32 if "transB" in node else normal(depth, 70) / 32
    graph = build(f"g (float[N, {depth}] x) => (float[N, 70] y) {{ y = {node} }}", w=weight)
    model = agrees(graph, [{"x": normal(rows, depth)} for rows in (3, 5, 19)], "cpu")
    frit.save(tmp_path / "w.safetensors", model.parameters)
    np.testing.assert_array_equal(frit.load(tmp_path / "w.safetensors")["w"], weight)
    optimizer, x = frit.optim.SGD(lr=0.5), normal(1, depth)
    optimizer.step(model, frit.grad(lambda m: frit.sum(m({"x": x})[0]))(model))
    wanted = weight - 0.5 * (x if "transB" in node else x.T)
    np.testing.assert_allclose(model.parameters["w"], wanted, atol=1e-6)


def test_gradients_reach_inputs():
    w = normal(3, 2)
    model = imported(build(LINEAR, w=w))
    got = frit.grad(lambda x: frit.sum(model({"x": x})[0]))(frit.asarray(normal(1, 3), device="reference"))
    np.testing.assert_allclose(np.asarray(got), w.sum(1)[None], rtol=1e-6)


def test_statistics_and_scalars_are_no_parameters():
    text = "g (float[N, 2] x) => (float[N, 2] y) { n = BatchNormalization(x, s, b, m, v)  y = Mul(n, half) }"
    weights = {name: np.float32([1, 2]) for name in "sbmv"}
    model = agrees(build(text, half=np.array(0.5, np.float32), **weights), [{"x": normal(3, 2)}])
    assert sorted(model.parameters) == ["b", "s"]


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize(
    "middle",
    [
        "bias = Where(keep, zero, hidden)  masked = Add(scaled, bias)  p = Softmax(masked)",
        "masked = Where(keep, scaled, hidden)  p = Softmax(masked)",
        "masked = Where(keep, scaled, hidden)  r = Softmax(masked)  bad = IsNaN(r)  p = Where(bad, zero, r)",
    ],
    ids=["added", "chosen", "cleared"],
)
def test_attention_in_pieces_is_one_operation_with_the_same_masked_rows(middle, hidden):
    constants = {"zero": 0, "hidden": hidden, "root": 4}
    model = build(
        f"""g (float[2, 2, 5, 16] q, float[2, 2, 7, 16] k, float[2, 2, 7, 16] v, bool[2, 1, 5, 7] keep)
            => (float[2, 2, 5, 16] y) {{
        kt = Transpose<perm = [0, 1, 3, 2]>(k)  scores = MatMul(q, kt)  scaled = Div(scores, root)
        {middle}
        y = MatMul(p, v)
    }}""",
        **{name: np.array(value, np.float32) for name, value in constants.items()},
    )
    keep = normal(2, 1, 5, 7) > 0
    keep[1, 0, 2] = False
    feed = {"q": normal(2, 2, 5, 16), "k": normal(2, 2, 7, 16), "v": normal(2, 2, 7, 16), "keep": keep}
    assert "attention" in frit.explain(agrees(model, [feed], frit.Device())(feed))


def test_the_backend_runs_a_node():
    (y,) = frit.onnx.backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [np.float32([1])], "reference")
    assert y.tolist() == [-1]
    assert frit.onnx.backend.supports_device("CPU")
    assert not frit.onnx.backend.supports_device("abacus")


def test_the_program_runs_a_model_on_files(tmp_path):
    x, w = normal(4, 3), normal(3, 2)
    onnx.save(build(LINEAR, w=w), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", x)
    command = ["run", tmp_path / "m.onnx", "--device", "reference", "--output", tmp_path / "y.npz"]
    assert run_program(*command, "--input", f"x={tmp_path / 'x.npy'}").stdout == "y f32 [4, 2]\n"
    np.testing.assert_allclose(np.load(tmp_path / "y.npz")["y"], x @ w, atol=1e-6)
    assert "'x' is missing" in run_program(*command).stderr
    assert "NAME=FILE" in run_program(*command, "--input", "x").stderr


def test_the_page_of_operators_is_current():
    script = runpy.run_path(Path(__file__).parents[2] / "scripts/onnx_operators.py")
    assert script["PAGE"].read_text() == script["page"](), "run scripts/onnx_operators.py"
