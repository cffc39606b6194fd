# shellcheck shell=bash disable=SC2154
# The two halves of `./dev sanitize`. See docs/building.md.

# Runs a command, and fails if any process that it started has left a report, even one that was meant to fail.
with_reports() {
  local reports=$PWD/$build/reports status=0
  rm -rf "$reports" && mkdir "$reports"
  # Tests ask for more memory than there is, and expect an exception.
  local common=log_path=$reports/report:allocator_may_return_null=1
  ASAN_OPTIONS=$common:abort_on_error=1:${ASAN_OPTIONS:-} \
    UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1:${UBSAN_OPTIONS:-} \
    LSAN_OPTIONS=suppressions=$PWD/tests/sanitizers/leaks.txt:print_suppressions=0:${LSAN_OPTIONS:-} \
    TSAN_OPTIONS=$common:die_after_fork=0:second_deadlock_stack=1:${TSAN_OPTIONS:-} \
    "$@" || status=1
  if grep -rl '^SUMMARY: ' "$reports" | xargs -r cat | grep '' >&2; then status=1; fi
  return $status
}

sanitized_ctest() { with_reports ctest --test-dir "$build" --output-on-failure --no-tests=error "$@"; }

# Python is not built with ASan, which must be loaded first and must find libstdc++'s exceptions as it starts.
# The interpreter frees little at its exit, so leaks are left to the C++ tests. UBSan writes to the standard
# error, which pytest must not hold back from a process that is about to end.
sanitized_pytest() {
  local runtime
  runtime=$("${CXX:-c++}" -print-file-name=libasan.so):$("${CXX:-c++}" -print-file-name=libstdc++.so)
  ASAN_OPTIONS=detect_leaks=0:${ASAN_OPTIONS:-} with_reports env LD_PRELOAD="$runtime" \
    FRIT_TEST_BUILD="$PWD/$build" PYTHONPATH="$PWD/$build/python" "$python" -m pytest --capture=sys "$@"
}

sanitize_address() {
  [[ ${1:-ctest} == ctest || $1 == pytest ]] || die "a selection starts with ctest or pytest, not '$1'"
  configure_everything
  install_requirements test
  build_targets
  if (($#)); then
    "sanitized_$1" "${@:2}"
    return
  fi
  local status=0
  sanitized_ctest --parallel "$(cores)" || status=1
  sanitized_pytest --numprocesses "$(cores)" --maxprocesses 4 --dist loadfile || status=1
  return $status
}

# A folder of C++ tests is taken whole if any file in it can start a thread.
sanitize_thread() {
  install_packages program test
  configure FRIT_TESTS=ON
  local folders
  read -ra folders < <(grep -lE '^#include <(thread|future)>' tests/*/*_test.cpp | cut -d/ -f2 | uniq | xargs)
  build_targets "${folders[@]/%/_tests}"
  # TSan cannot follow a thread that starts in the forked child of a process with threads.
  GTEST_FILTER='-*Fork*' sanitized_ctest --tests-regex "^($(IFS='|' && echo "${folders[*]}"))\$" "$@"
}
