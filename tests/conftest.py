"""The options of the Python tests. pytest looks for them here before it knows which tests to run."""


def pytest_addoption(parser):
    parser.addoption(
        "--conformance-full", action="store_true", help="run every conformance case, not a sample"
    )
    parser.addoption("--conformance-seed", type=int, default=0, help="choose another sample and other values")
    parser.addoption("--devices", help="run all the tests of these devices, and no others")
    parser.addoption("--one-in", type=int, default=1, help="with --devices, run one in so many tests")
    parser.addoption("--nvrtc", action="store_true", help="also compile all that tests evaluate, as CUDA")
