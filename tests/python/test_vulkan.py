"""The vulkan back end under the validation layer, on its own device and as other GPUs."""

import shutil
import subprocess

import numpy as np
import pytest

import frit
from vulkan_support import GPUS, lose_device, run_python

VALIDATED = {
    "FRIT_DEVICE": "vulkan",
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}
needs_vulkan = pytest.mark.skipif("vulkan" in frit.missing_backends(), reason="there is no Vulkan device")


def validation_messages(printed):
    return [line for line in printed.splitlines() if "Validation " in line and "MessageID" in line]


def run_validated(gpu, *tests):
    printed = run_python(
        "-m", "pytest", "--capture=no", *tests, **GPUS[gpu], **VALIDATED, VK_LOADER_DEBUG="layer"
    )
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in printed
    assert validation_messages(printed) == []


@needs_vulkan
@pytest.mark.parametrize("gpu", GPUS)
def test_every_kind_of_kernel_is_right_and_the_validation_layer_is_silent(gpu):
    run_validated(gpu, "tests/vulkan/test_kernels.py")


@needs_vulkan
def test_the_runtime_keeps_the_drivers_rules():
    run_validated("discrete", "tests/vulkan/test_runtime.py")


@needs_vulkan
def test_the_validation_layer_would_notice_a_missing_barrier():
    program = (
        "import ctypes, frit; ctypes.CDLL('libvulkan.so.1').stand_in_fail(b'vkCmdPipelineBarrier', -1);"
        "frit.eval(frit.asarray([1.0, 2.0], device='vulkan') + 1)"
    )
    messages = validation_messages(run_python("-c", program, **GPUS["discrete"], **VALIDATED))
    assert any("SYNC-HAZARD" in message for message in messages)


@needs_vulkan
@pytest.mark.parametrize(
    ("function", "action"),
    [("vkQueueSubmit", "submit work"), ("vkWaitSemaphores", "finish the work that a value needs")],
)
def test_a_lost_device_is_an_error_from_then_on_and_spares_the_others(function, action):
    printed = lose_device("vulkan", function)
    assert printed == [f"vulkan: cannot {action}: the device was lost"] * 2 + ["2.0"]


@needs_vulkan
def test_a_device_without_f64_says_so():
    program = "import frit; print([name for name in ('f64', 'c128', 'i64', 'u8', 'bf16') if {}])"
    printed = run_python("-c", program.format("frit.Device('vulkan').supports(name)"), **GPUS["modest"])
    assert printed.splitlines()[-1] == "['i64', 'u8', 'bf16']"


@needs_vulkan
def test_a_second_process_finds_its_kernels_on_the_disk_and_both_end_with_work_pending(tmp_path):
    program = (
        "import frit; x = frit.contiguous(frit.sin(frit.arange(1e6, device='vulkan')));"
        "print(frit.stats()['kernels_compiled'])"
    )
    counts = [run_python("-c", program, FRIT_CACHE_DIR=str(tmp_path)).splitlines()[-1] for _ in range(2)]
    assert counts == ["1", "0"]


@needs_vulkan
def test_a_missing_driver_is_explained(tmp_path):
    program = "import frit; print(frit.missing_backends()['vulkan'])"
    assert "no driver is installed" in run_python("-c", program, VK_ICD_FILENAMES=str(tmp_path / "none.json"))


def stored(*shape, dtype="float32"):
    return frit.contiguous(frit.asarray(np.ones(shape, np.float32), dtype=dtype, device="cpu"))


@pytest.mark.skipif(not shutil.which("glslangValidator"), reason="glslang-tools is not installed")
def test_several_kernels_are_one_file_that_compiles(tmp_path):
    results = [
        frit.nn.softmax(stored(64, 300, dtype="bfloat16")),
        frit.sin(stored(100, dtype="float64")),
        frit.sort(stored(500, dtype="int8")),
        stored(40, 50, dtype="flex32") @ stored(50, 60, dtype="flex32") * 3,
    ]
    source = tmp_path / "kernels.comp"
    source.write_text(frit.explain(results, target="glsl"))
    count = source.read_text().count("void main()")
    assert count >= len(results)
    modules = set()
    for choice in "-UKERNEL", *(f"-DKERNEL={number}" for number in range(1, count)):
        command = ["glslangValidator", "--target-env", "vulkan1.2", choice, "-o", tmp_path / "out", source]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout
        modules.add((tmp_path / "out").read_bytes())
    assert len(modules) == count


def test_only_flex32_has_relaxed_precision():
    def source(dtype):
        return frit.explain(stored(8, dtype=dtype) * stored(8, dtype=dtype), target="glsl")

    assert ") * relax(" in source("flex32")
    assert ") * relax(" not in source("float32")
