#!/usr/bin/env bash
# Checks the GPU back ends on a GPU, from the pack that `./dev gpu-check` makes. See docs/cuda.md.
set -uo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
python=$(command -v "${PYTHON:-python3}")
export FRIT_DEVICE=cuda PYTHONUNBUFFERED=1 HF_HUB_OFFLINE=1 PYTHONPATH=$PWD/build/python:$PWD/tests/python
export LD_LIBRARY_PATH=$PWD/build/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

step_build() {
  cmake -S scripts/gpu_check -B build -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$python" \
    -DFRIT_VERSION="$(sed -n 's/^project(frit VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)" &&
    cmake --build build | tail -n 20
}

# What is left out needs the network, the program or the cpu back end.
test_devices() {
  "$python" -m pytest -n "$(nproc)" --tb=short --ignore tests/python/test_tuning.py \
    -k "not distilgpt2 and not openai and not greedy" --devices "$@"
}

step_shaders() {
  local no_tests=5 # pytest's status where there is no driver.
  FRIT_DEVICE=reference test_devices vulkan,webgpu,opencl --one-in 8 "$@" || (($? == no_tests))
}

step_tests() {
  local status=0
  test_devices cuda "$@" || status=1
  "$python" -m pytest -n "$(nproc)" --tb=short tests/python/test_cuda_templates.py "$@" || status=1
  return $status
}

step_sanitizer() {
  local tool status=0
  for tool in memcheck racecheck; do
    compute-sanitizer --tool $tool --error-exitcode 1 "$python" -m pytest tests/python/test_loop_nests.py "$@" || status=1
  done
  return $status
}

step_ranks() {
  if (($(nvidia-smi -L | grep -c '^GPU') < 2)) || ! command -v mpirun >/dev/null || [[ ! -e build/lib/libfrit_mpi.so ]]; then
    echo "skipped: this needs two GPUs, mpirun, and a pack that was built with MPI"
    return
  fi
  NCCL_DEBUG=VERSION mpirun --allow-run-as-root --bind-to none -n 2 "$python" -m ranks.gpus "$@"
}

step_gpt2() { "$python" -m bench.gpu_gpt2 "$@"; }

step_training() { "$python" -m bench.gpu_training "$@"; }

step_templates() { "$python" -m bench.cuda_templates "$@"; }

step_bench() { "$python" -m bench.gpu "$@"; }

if (($#)); then
  "step_$1" "${@:2}"
  exit
fi
step_build || exit
failed=()
for step in tests shaders sanitizer ranks gpt2 training templates bench; do
  printf '==> %s\n' $step
  "step_$step" || failed+=("$step")
done
printf '==> failed: %s\n' "${failed[*]:-nothing}"
((${#failed[@]} == 0))
