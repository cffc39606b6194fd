"""Forms of ONNX's layer operators that its node tests leave out, beside ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import frit

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, dtype=np.float32)


def integers(dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def case(operator, *inputs, outputs=1, **attributes):
    return pytest.param(operator, inputs, outputs, attributes, id=operator)


def recurrent(operator, directions, lengths=None, **attributes):
    gates, states = {"RNN": (1, 1), "GRU": (3, 1), "LSTM": (4, 2)}[operator]
    weights = [
        normal(directions, 4 * gates, 2),
        normal(directions, 4 * gates, 4),
        normal(directions, 8 * gates),
    ]
    lengths = None if lengths is None else np.array(lengths, np.int32)
    initial = [normal(directions, 3, 4) for _ in range(states)]
    peepholes = [normal(directions, 12)] if operator == "LSTM" else []
    inputs = [normal(5, 3, 2), *weights, lengths, *initial, *peepholes]
    return case(operator, *inputs, outputs=1 + states, hidden_size=4, **attributes)


def write_model(folder, operator, inputs, outputs, attributes):
    names = ["" if value is None else f"x{place}" for place, value in enumerate(inputs)]
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    results = [f"y{place}" for place in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        operator,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return str(path), feeds


def run(path, feeds):
    return frit.onnx.backend.prepare(onnx.load(path), "reference").run(list(feeds.values()))


image = normal(2, 4, 7, 6)
filters = normal(6, 2, 3, 2)
spreaders = normal(4, 3, 3, 3)


@pytest.mark.parametrize(
    ("operator", "inputs", "outputs", "attributes"),
    [
        case("Conv", image, filters, normal(6), group=2, pads=[0, 2, 3, 1], strides=[2, 1], dilations=[1, 2]),
        case("Conv", image, filters, group=2, auto_pad="SAME_UPPER", strides=[2, 3]),
        case("Conv", normal(1, 2, 9), normal(3, 2, 4), auto_pad="SAME_LOWER"),
        case("Conv", normal(1, 2, 4, 5, 3), normal(3, 2, 2, 2, 2), pads=[1, 0, 0, 0, 1, 2]),
        case("ConvTranspose", image, spreaders, normal(6), group=2, strides=[2, 3], pads=[2, 0, 0, 1]),
        case(
            "ConvTranspose",
            image,
            spreaders,
            normal(3),
            strides=[2, 2],
            pads=[1, 0, 1, 0],
            output_padding=[1, 1],
        ),
        case("ConvTranspose", image, spreaders, strides=[2, 2], auto_pad="SAME_LOWER"),
        case("ConvTranspose", image, spreaders, strides=[2, 2], output_shape=[12, 12]),
        case(
            "ConvInteger",
            integers(np.uint8, 2, 4, 5, 5),
            integers(np.uint8, 6, 2, 3, 3),
            np.uint8(120),
            np.uint8(7),
            group=2,
            pads=[1, 0, 2, 1],
        ),
        case(
            "QLinearConv",
            integers(np.uint8, 1, 2, 6),
            np.float32(0.02),
            np.uint8(100),
            integers(np.uint8, 3, 2, 3),
            np.float32([0.01, 0.02, 0.03]),
            np.uint8(128),
            np.float32(0.05),
            np.uint8(127),
            np.int32([500, -700, 0]),
            pads=[1, 1],
        ),
        case(
            "MaxPool", image, outputs=2, kernel_shape=[3, 2], pads=[2, 0, 1, 1], strides=[2, 2], ceil_mode=1
        ),
        case("MaxPool", image, outputs=2, kernel_shape=[2, 2], dilations=[2, 1], storage_order=1),
        case(
            "AveragePool",
            image,
            kernel_shape=[3, 3],
            pads=[0, 1, 1, 1],
            strides=[2, 2],
            ceil_mode=1,
            count_include_pad=1,
        ),
        case("MaxPool", image, kernel_shape=[3, 3], pads=[0, 0, 1, 1], strides=[2, 2]),
        case("MaxPool", image, kernel_shape=[3, 3], auto_pad="SAME_UPPER", strides=[2, 2]),
        case("MaxPool", image, kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
        case(
            "MaxUnpool",
            normal(1, 1, 2, 2),
            np.int64([[[[6, 8], [16, 18]]]]),
            np.int64([1, 1, 5, 5]),
            kernel_shape=[2, 2],
            strides=[2, 2],
        ),
        case("AveragePool", image, kernel_shape=[3, 2], pads=[2, 0, 0, 1], strides=[3, 2]),
        case("MaxPool", image, kernel_shape=[2, 3], pads=[1, 1, 1, 1], strides=[2, 2], ceil_mode=1),
        case(
            "AveragePool",
            image,
            kernel_shape=[2, 3],
            pads=[1, 1, 1, 1],
            strides=[2, 2],
            ceil_mode=1,
            count_include_pad=1,
        ),
        case("LpPool", image, kernel_shape=[3, 2], pads=[1, 0, 0, 1], strides=[2, 2], p=3),
        case("LayerNormalization", image, normal(7, 1), normal(6), axis=2),
        case("LRN", image, size=3, alpha=0.5, beta=0.6, bias=2.0),
        recurrent(
            "RNN",
            2,
            [5, 2, 3],
            direction="bidirectional",
            activations=["LeakyRelu", "Softsign"],
            activation_alpha=[0.3, 0.0],
            activation_beta=[0.0, 0.0],
        ),
        recurrent("GRU", 1, [1, 5, 4], direction="reverse", linear_before_reset=1),
        recurrent("GRU", 2, direction="bidirectional", clip=0.7),
        recurrent("LSTM", 2, [3, 5, 1], direction="bidirectional", clip=0.9),
        recurrent(
            "LSTM",
            1,
            input_forget=1,
            activations=["HardSigmoid", "Elu", "ScaledTanh"],
            activation_alpha=[0.3, 0.8, 1.5],
            activation_beta=[0.4, 0.6],
        ),
        case(
            "Attention",
            normal(2, 5, 16),
            normal(2, 5, 8),
            normal(2, 5, 8),
            normal(5, 5),
            is_causal=1,
            q_num_heads=4,
            kv_num_heads=2,
        ),
    ],
)
def test_layers_agree_with_onnx_runtime(tmp_path, operator, inputs, outputs, attributes):
    path, feeds = write_model(tmp_path, operator, inputs, outputs, attributes)
    expected = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, feeds)
    for actual, wanted in zip(run(path, feeds), expected, strict=True):
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("Conv", [image, filters], {"group": 2, "strides": [0, 1]}, "strides must be 2 numbers"),
        ("Conv", [image, filters], {"group": 2, "dilations": [2**62, 1]}, "dilations must be 2 numbers"),
        ("Conv", [image, filters], {"group": 2, "kernel_shape": [3, 3]}, "the filters are"),
        ("MaxPool", [image], {"kernel_shape": [8, 2]}, "does not fit axis 2"),
        ("RNN", [normal(5, 3, 2), normal(1, 4, 3), normal(1, 4, 4)], {}, "W must be"),
        ("RNN", [normal(5, 3, 2), normal(1, 4, 2), normal(1, 4, 4)], {"activations": ["Sine"]}, "'Sine'"),
        ("Attention", [normal(1, 2, 5)] * 3, {"q_num_heads": 2, "kv_num_heads": 2}, "into 2 heads"),
    ],
)
def test_a_malformed_layer_is_an_error(tmp_path, operator, inputs, attributes, message):
    with pytest.raises(ValueError, match=message):
        run(*write_model(tmp_path, operator, inputs, 1, attributes))


@pytest.mark.skipif("cpu" not in map(str, frit.devices()), reason="needs the cpu device")
def test_integer_convolution_is_exact_past_the_digits_of_f32(tmp_path):
    x, weight = integers(np.uint8, 1, 1, 30, 30) | 128, integers(np.uint8, 4, 1, 25, 25) | 128
    path, feeds = write_model(tmp_path, "ConvInteger", [x, weight], 1, {})
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int32), (25, 25), (2, 3))
    expected = np.einsum("nchwij,fcij->nfhw", windows, weight.astype(np.int32))
    assert expected.min() > 2**24
    np.testing.assert_array_equal(np.asarray(frit.onnx.load(path, "cpu")(feeds)[0]), expected, strict=True)


def test_unpooling_takes_indices_that_count_in_the_least_shape(tmp_path):
    inputs = [np.float32([[[[1, 2], [3, 4]]]]), np.int64([[[[0, 7], [9, 14]]]]), np.int64([1, 1, 5, 5])]
    (y,) = run(*write_model(tmp_path, "MaxUnpool", inputs, 1, {"kernel_shape": [2, 2], "strides": [2, 2]}))
    expected = np.zeros((4, 4))
    expected.flat[[0, 7, 9, 14]] = [1, 2, 3, 4]
    np.testing.assert_array_equal(y[0, 0], np.pad(expected, (0, 1)))


@pytest.mark.parametrize("mode", [1, 2])
def test_attention_shows_the_scores_after_its_only_step(tmp_path, mode):
    q, k, mask = normal(1, 2, 3, 4), normal(1, 2, 5, 4), normal(3, 5)
    scores = q @ k.swapaxes(2, 3) / 2

    def shown(*masks, **attributes):
        attributes["qk_matmul_output_mode"] = mode
        return run(*write_model(tmp_path, "Attention", [q, k, k, *masks], 4, attributes))[3]

    np.testing.assert_allclose(shown(mask), scores + mask, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(shown(softcap=2.0), 2 * np.tanh(scores / 2), rtol=1e-5, atol=1e-5)
    with pytest.raises(ValueError, match="releases of ONNX disagree"):
        shown(mask, softcap=2.0)
