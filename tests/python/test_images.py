"""Reading, writing and preprocessing images, against Pillow and `transformers`."""

import io
import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from transformers import ConvNextImageProcessorPil, DeiTImageProcessorPil, ViTImageProcessorPil
from transformers.image_utils import load_image

import frit
from frit.models import ImageProcessor
from image_support import draw

ORIENTATION = 0x112


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_read_as_the_peer_does(content):
    expected = np.asarray(load_image(Image.open(io.BytesIO(content))))
    np.testing.assert_array_equal(np.asarray(frit.decode_image(content)), expected, strict=True)


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {"subsampling": 0}),
        ("RGB", {"subsampling": 1}),
        ("RGB", {"subsampling": 2, "restart_marker_rows": 1}),
        ("RGB", {"progressive": True}),
        ("RGB", {"keep_rgb": True}),
        ("L", {}),
        ("CMYK", {}),
    ],
    ids=str,
)
def test_jpeg_has_pillows_pixels(mode, options):
    image = draw(37, 53).convert(mode)
    if mode == "CMYK":  # Pillow's conversion uses no black.
        image = Image.merge(mode, [*image.split()[:3], draw(37, 53, seed=1).convert("L")])
    assert_read_as_the_peer_does(encode(image, "JPEG", **options))


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, depth, colour, interlaced, *chunks):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))
    return b"\x89PNG\r\n\x1a\n" + header + b"".join(chunks) + chunk(b"IEND")


# Each colour type's samples and depths.
COLOURS = {0: (1, [1, 2, 4, 8, 16]), 2: (3, [8, 16]), 3: (1, [1, 2, 4, 8]), 4: (2, [8, 16]), 6: (4, [8, 16])}
# The first column and row of each pass, and its steps.
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour", "depth"), [(c, d) for c, (_, depths) in COLOURS.items() for d in depths])
def test_every_kind_of_png_has_pillows_pixels(colour, depth, interlaced):
    width, height, random = 19, 13, np.random.default_rng(depth)
    lines = b""
    for column, row, across, down in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        size = -(-len(range(column, width, across)) * COLOURS[colour][0] * depth // 8)
        for _ in range(row, height, down):
            lines += (
                b"\0" + (random.integers(256, size=size) * (random.random(size) < 0.7)).astype("u1").tobytes()
            )
    extras = [chunk(b"gAMA", struct.pack(">I", 100000))]
    if colour == 3:
        extras += [chunk(b"PLTE", random.bytes(3 << depth)), chunk(b"tRNS", b"\xff\0")]
    if colour in {0, 2}:
        extras.append(chunk(b"tRNS", bytes(2 * COLOURS[colour][0])))
    assert_read_as_the_peer_does(
        png(width, height, depth, colour, interlaced, *extras, chunk(b"IDAT", zlib.compress(lines)))
    )


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags[0x10F], tags[ORIENTATION] = "a maker", orientation
    return tags.tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_turns_the_image(kind, orientation):
    for endian in "<>":
        assert_read_as_the_peer_does(encode(draw(9, 14), kind, exif=exif(orientation, endian)))


def test_orientation_is_found_in_its_other_places():
    image, xmp, tags = draw(9, 14), '<rdf:Description tiff:Orientation="6"/>', exif(8)
    as_xmp, as_text = PngImagePlugin.PngInfo(), PngImagePlugin.PngInfo()
    as_xmp.add_itxt("XML:com.adobe.xmp", xmp)
    as_text.add_text("Raw profile type exif", f"\nexif\n{len(tags)}\n{tags.hex(chr(10), -36)}\n", zip=True)
    plain = encode(image, "PNG")
    for content in [
        encode(image, "JPEG", xmp=xmp.encode()),
        encode(image, "PNG", pnginfo=as_xmp),
        encode(image, "PNG", pnginfo=as_text),
        plain[:-12] + chunk(b"eXIf", tags[6:]) + plain[-12:],
    ]:
        assert frit.decode_image(content).shape == (14, 9, 3)
        assert_read_as_the_peer_does(content)


def test_exif_data_that_points_nowhere_turns_nothing():
    content = encode(draw(9, 14), "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\xff")
    assert frit.decode_image(content).shape == (9, 14, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encode(draw(64, 64), "JPEG")[:-400], "cannot be read as JPEG: Premature end"),
        (b"\xff\xd8\xff\xd9", "cannot be read as JPEG"),
        (encode(draw(64, 64), "PNG")[:-400], "cannot be read as PNG: the file ends early"),
        (png(4, 4, 8, 2, 0, chunk(b"IDAT", b"no deflate")), "cannot be read as PNG"),
        (png(10**5, 10**5, 8, 2, 0, chunk(b"IDAT")), "100000 by 100000 pixels, which is more than the limit"),
        (encode(draw(4, 4), "GIF"), "is GIF, but frit reads JPEG and PNG alone"),
        (b"plain text", "is neither JPEG nor PNG"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_or_foreign_file_is_named(tmp_path, content, message):
    (tmp_path / "photo.jpg").write_bytes(content)
    with pytest.raises((ValueError, OSError), match=f"photo.jpg.*{message}"):
        frit.load_image(tmp_path / "photo.jpg")


@pytest.mark.parametrize("resample", list(map(Image.Resampling, range(6))), ids=lambda kind: kind.name)
def test_resizing_gives_pillows_very_values(resample):
    random = np.random.default_rng(0)
    sizes = [(1, 1, 5, 7), (48, 64, 48, 32), (20, 30, 30, 30), *random.integers(1, 150, (30, 4)).tolist()]
    for height, width, *size in sizes:
        image = draw(height, width)
        processor = ImageProcessor(size=size, resample=resample.name.lower(), rescale_factor=1)
        actual = np.asarray(processor(frit.asarray(np.asarray(image)))).transpose(1, 2, 0)
        np.testing.assert_array_equal(actual, np.asarray(image.resize(size[::-1], resample)))


def write_processor(folder, model_type, config):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return folder


CONVNEXT = {"feature_extractor_type": "ConvNextFeatureExtractor", "image_std": [0.2, 0.3, 0.4]}
CROP = {"do_center_crop": True, "crop_size": {"height": 45, "width": 32}}


@pytest.mark.parametrize(
    ("model_type", "peer", "config"),
    [
        ("vit", ViTImageProcessorPil, {}),
        ("vit", ViTImageProcessorPil, {"size": 40, "image_mean": 0.25, "resample": 1}),
        ("vit", ViTImageProcessorPil, {"size": {"height": 30, "width": 50}, "do_normalize": False}),
        ("vit", ViTImageProcessorPil, {"size": {"shortest_edge": 40}, "rescale_factor": 0.01} | CROP),
        ("vit", ViTImageProcessorPil, {"do_resize": False, "do_rescale": False} | CROP),
        ("vit", DeiTImageProcessorPil, {"image_processor_type": "DeiTImageProcessorFast"}),
        ("resnet", ConvNextImageProcessorPil, {}),
        ("resnet", ConvNextImageProcessorPil, CONVNEXT | {"size": 224, "crop_pct": 0.875, "resample": 3}),
        ("resnet", ConvNextImageProcessorPil, CONVNEXT | {"size": {"shortest_edge": 61}, "crop_pct": 0.9}),
    ],
)
def test_preprocessing_agrees_with_transformers(tmp_path, model_type, peer, config):
    processor = ImageProcessor.load(write_processor(tmp_path, model_type, config))
    reference = peer.from_pretrained(tmp_path)
    for image in draw(300, 451), draw(333, 100), draw(20, 17):
        expected = reference(image, return_tensors="np").pixel_values[0]
        actual = np.asarray(processor(frit.asarray(np.asarray(image))))
        np.testing.assert_allclose(actual, expected, rtol=2e-7, atol=2e-7)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"image_processor_type": "CLIPImageProcessor"}, "image_processor_type is 'CLIPImageProcessor'"),
        ({"do_flip_channel_order": True}, "do_flip_channel_order"),
        ({"size": {"shortest_edge": 20, "longest_edge": 30}}, "size.longest_edge is set"),
        ({"do_pad": True}, "do_pad is set"),
        ({"resample": 6}, "resample is 6, but"),
        ({"image_mean": [0.5]}, "image_mean has 1 numbers"),
    ],
)
def test_an_unknown_preprocessing_option_is_named(tmp_path, config, message):
    with pytest.raises(ValueError, match=f"preprocessor_config.json.*{message}"):
        ImageProcessor.load(write_processor(tmp_path, "vit", config))


def test_a_processor_refuses_what_is_no_image():
    with pytest.raises(TypeError, match=r"u8 of \[height, width, 3\].* but is f32"):
        ImageProcessor()(frit.zeros((4, 4, 3)))
    with pytest.raises(ValueError, match=r"but is u8 of \[3, 4, 4\]"):
        ImageProcessor()(frit.zeros((3, 4, 4), dtype=frit.uint8))


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (1, 1, 3), (33, 18, 3), (5, 7, 4)])
def test_a_saved_png_holds_the_pixels(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    frit.save_image(tmp_path / "a.PNG", frit.flip(frit.asarray(pixels), axis=1))
    assert np.array_equal(np.asarray(Image.open(tmp_path / "a.PNG")).reshape(shape), pixels[:, ::-1])


@pytest.mark.parametrize("shape", [(33, 18), (33, 18, 3)])
def test_a_saved_jpeg_is_as_pillow_writes_it(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    frit.save_image(tmp_path / "a.jpg", frit.asarray(pixels))
    expected = Image.open(io.BytesIO(encode(Image.fromarray(pixels), "JPEG", quality=95)))
    assert np.array_equal(np.asarray(Image.open(tmp_path / "a.jpg")), np.asarray(expected))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "error", "message"),
    [
        ("a.gif", (2, 2), frit.uint8, ValueError, "must end in .png"),
        ("a.png", (2, 2), frit.float32, TypeError, "must be u8"),
        ("a.png", (3, 8, 8), frit.uint8, ValueError, "last axis of 1, 3 or 4"),
        ("a.png", (4,), frit.uint8, ValueError, "last axis of 1, 3 or 4"),
        ("a.png", (0, 4), frit.uint8, ValueError, "from 1 to"),
        ("a.jpg", (2, 2, 4), frit.uint8, ValueError, "no transparency"),
        ("a.jpeg", (1, 70_000), frit.uint8, ValueError, "cannot be written as JPEG"),
    ],
)
def test_an_image_that_cannot_be_saved_leaves_the_old_file(tmp_path, name, shape, dtype, error, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(error, match=message):
        frit.save_image(tmp_path / name, frit.zeros(shape, dtype=dtype))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
