"""Downloads and the cache, against a hub that the test runs and beside `huggingface_hub`."""

import json
import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import pytest

import frit
from fake_hub import REPOSITORY, FakeHub
from model_support import generate_json, run_program, write_tiny_gpt2

WEIGHTS = "model.safetensors"
CONTENT = random.Random(0).randbytes(4_000_000)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub that the environment points to, with an empty cache and no token."""
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with FakeHub({WEIGHTS: CONTENT, "config.json": b"{}", "a b/ü.txt": b"nested", "empty": b""}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
        hub.cache = tmp_path / "home/hub"
        yield hub


def fetch(name=WEIGHTS, repository=REPOSITORY, **options):
    return Path(frit.hub.download(repository, name, **options))


def ranges(hub):
    return [request.range for request in hub.storage.requests]


def test_huggingface_hub_reads_the_cache_that_frit_writes(hub):
    for name, content in hub.files.items():
        path = fetch(name)
        assert path.read_bytes() == content
        assert str(path) == huggingface_hub.hf_hub_download(
            REPOSITORY, name, cache_dir=hub.cache, local_files_only=True
        )
    report = huggingface_hub.scan_cache_dir(hub.cache)
    assert report.warnings == []
    assert [(repo.repo_id, repo.nb_files, set(repo.refs)) for repo in report.repos] == [
        (REPOSITORY, 4, {"main"})
    ]


def test_frit_reads_the_cache_that_huggingface_hub_writes_without_a_request(hub):
    options = {"cache_dir": hub.cache, "endpoint": hub.endpoint, "token": False}
    path = huggingface_hub.hf_hub_download(REPOSITORY, "config.json", **options)
    hub.front.requests.clear()
    assert str(fetch("config.json")) == frit.hub.find_cached(REPOSITORY, "config.json") == path
    assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
    assert hub.front.requests == []


def test_progress_rises_to_the_size(hub):
    reports = []
    fetch(on_progress=reports.append)
    done = [report.bytes_done for report in reports]
    assert {(report.file, report.bytes_total) for report in reports} == {(WEIGHTS, len(CONTENT))}
    assert done == sorted(done)
    assert done.index(len(CONTENT)) == len(done) - 1 > 0


def test_a_broken_transfer_resumes_where_it_broke(hub):
    hub.faults = ["cut", "busy", "cut"]
    assert fetch().read_bytes() == CONTENT
    assert ranges(hub) == [None, "bytes=2000000-", "bytes=2000000-", "bytes=3000000-"]


def test_a_server_without_ranges_starts_again(hub):
    hub.faults = ["cut", "no ranges"]
    assert fetch().read_bytes() == CONTENT


def test_a_download_that_fails_is_not_cached_and_resumes_later(hub):
    hub.faults = ["cut"] + ["nothing"] * 4
    with pytest.raises(OSError, match=r"cannot download model\.safetensors .* 2000000 bytes are kept"):
        fetch()
    assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
    assert fetch().read_bytes() == CONTENT
    assert ranges(hub)[-1] == "bytes=2000000-"


def interrupt_a_download():
    def give_up(progress):
        if progress.bytes_done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fetch(on_progress=give_up)


def test_a_callback_that_raises_stops_the_download(hub):
    interrupt_a_download()
    assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
    assert fetch().read_bytes() == CONTENT
    assert ranges(hub)[-1].startswith("bytes=")


@pytest.mark.parametrize("size", [1000, len(CONTENT), len(CONTENT) + 1])
def test_damaged_bytes_from_an_earlier_run_are_fetched_again(hub, size):
    interrupt_a_download()
    [partial] = hub.cache.rglob("*.incomplete")
    partial.write_bytes(bytes(size))
    assert fetch().read_bytes() == CONTENT


@pytest.mark.parametrize("name", [WEIGHTS, "config.json"])
def test_content_that_does_not_match_its_hash_is_refused(hub, name):
    hub.faults = ["garbled"]
    with pytest.raises(OSError, match="does not match the hash"):
        fetch(name)
    assert frit.hub.find_cached(REPOSITORY, name) is None
    assert fetch(name).read_bytes() == hub.files[name]


def test_downloads_at_once_fetch_the_file_once(hub):
    with ThreadPoolExecutor(6) as pool:
        contents = list(pool.map(lambda _: fetch().read_bytes(), range(6)))
    assert contents == [CONTENT] * 6
    assert ranges(hub) == [None]


def start_download(setup="", **options):
    """A process that prints the path of the weights."""
    code = f"import frit\n{setup}\nprint(frit.hub.download({REPOSITORY!r}, {WEIGHTS!r}, **{options}))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], **pipes)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


def kept_sizes(hub):
    return [path.stat().st_size for path in hub.cache.rglob("*.incomplete")]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_the_processes_that_wait_for_a_stopped_download_finish_it_once(hub, stop):
    hub.faults = ["stall"]
    with start_download(timeout_seconds=3600) as first:
        wait_until(lambda: kept_sizes(hub) == [len(CONTENT) // 2], first)
        others = [start_download(), start_download()]
        assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
        first.send_signal(stop)
        assert first.wait(60) == -stop
    for other in others:
        assert Path(other.communicate()[0].strip()).read_bytes() == CONTENT
    assert ranges(hub) == [None, "bytes=2000000-"]


def test_ctrl_c_stops_the_wait_for_a_hub_that_never_answers(hub):
    hub.is_silent = True
    with start_download(timeout_seconds=3600) as process:
        wait_until(lambda: hub.front.requests, process)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")


def test_a_full_disk_is_an_error_and_the_download_resumes_when_there_is_room(hub):
    full = start_download("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))")
    assert "OSError: cannot write" in full.communicate()[1]
    assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
    assert fetch().read_bytes() == CONTENT
    assert ranges(hub) == [None, "bytes=1000000-"]


@pytest.mark.parametrize(("fault", "message"), [("changed", "the hash"), ("wrong range", "another part")])
def test_a_second_half_that_does_not_belong_to_the_first_is_refused(hub, fault, message):
    hub.faults = ["cut", fault]
    with pytest.raises(OSError, match=message):
        fetch()
    assert frit.hub.find_cached(REPOSITORY, WEIGHTS) is None
    assert fetch().read_bytes() == CONTENT


def test_a_file_with_no_hash_that_changes_between_two_halves_is_refused(hub):
    hub.files["notes"], hub.etag, hub.faults = b"0123456789", '"one"', ["cut", "changed"]
    with pytest.raises(OSError, match="changed on the server"):
        fetch("notes")
    assert frit.hub.find_cached(REPOSITORY, "notes") is None
    assert fetch("notes").read_bytes() == b"0123456789"


def test_the_token_goes_to_the_hub_alone(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert fetch(repository="owner/old-name").read_bytes() == CONTENT
    assert {request.authorization for request in hub.front.requests} == {"Bearer made-up"}
    assert {request.authorization for request in hub.storage.requests} == {None}


@pytest.mark.parametrize(("token", "header"), [(None, "Bearer saved"), ("given", "Bearer given"), ("", None)])
def test_a_saved_login_counts_unless_a_token_is_given(hub, token, header):
    hub.cache.parent.mkdir()
    (hub.cache.parent / "token").write_text("saved\n")
    fetch("config.json", token=token)
    assert {request.authorization for request in hub.front.requests} == {header}


def test_options_outrank_variables_and_variables_the_defaults(hub, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HOME")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert fetch("config.json").is_relative_to(tmp_path / "xdg/huggingface/hub")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "variable"))
    assert fetch("config.json").is_relative_to(tmp_path / "variable")
    assert fetch("config.json", home=tmp_path / "own").is_relative_to(tmp_path / "own/hub")
    assert fetch("config.json", cache_dir=tmp_path / "option").is_relative_to(tmp_path / "option")
    with FakeHub({"other": b"other"}) as other:
        assert fetch("other", endpoint=other.endpoint + "/").read_bytes() == b"other"


def test_offline_uses_the_cache_alone(hub, monkeypatch):
    cached = fetch("config.json")
    hub.front.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "Yes")
    assert fetch("config.json", refresh=True) == cached
    with pytest.raises(FileNotFoundError, match=r"not in the cache .*HF_HUB_OFFLINE"):
        fetch()
    assert hub.front.requests == []
    assert fetch(offline=False).read_bytes() == CONTENT


def test_refresh_moves_to_the_newest_commit_and_fetches_only_what_changed(hub):
    fetch("config.json"), fetch()
    hub.commit, hub.files["config.json"] = "b" * 40, b"[]"
    assert fetch("config.json").read_bytes() == b"{}"
    assert fetch("config.json", refresh=True).read_bytes() == b"[]"
    assert fetch().parent.name == hub.commit
    assert ranges(hub) == [None]
    assert fetch("config.json", revision="a" * 40).read_bytes() == b"{}"
    assert fetch("config.json", revision="refs/pr/1").read_bytes() == b"[]"


def test_a_missing_file_is_remembered(hub):
    fetch("config.json")
    hub.front.requests.clear()
    for _ in range(2):
        with pytest.raises(FileNotFoundError, match="'owner/model' has no file absent"):
            fetch("absent")
    assert len(hub.front.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"repository": "owner/typo"}, FileNotFoundError, "'owner/typo' was not found .*HF_TOKEN"),
        ({"repository": "owner/gated"}, OSError, "gated: accept its terms"),
        ({"revision": "v9"}, FileNotFoundError, "no revision 'v9'"),
        ({"repository": "../model"}, ValueError, "not a name of the form"),
        ({"name": "../config.json"}, ValueError, "not a path inside"),
        ({"revision": "../main"}, ValueError, "not a branch"),
        ({"endpoint": "127.0.0.1"}, ValueError, "does not start with"),
        ({"timeout_seconds": 0}, ValueError, "timeout"),
        ({"proxy": "x"}, TypeError, "no keyword argument 'proxy'"),
    ],
)
def test_errors_name_the_cause_and_leave_nothing(hub, arguments, error, message):
    with pytest.raises(error, match=message):
        fetch(**arguments)
    assert not hub.cache.exists()


def test_an_etag_cannot_name_a_path(hub):
    hub.etag = '"../../outside"'
    with pytest.raises(OSError, match="does not come from a model hub"):
        fetch("config.json")


def test_a_hub_that_is_down_is_named(hub):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(OSError, match=f"cannot download .* from {endpoint}: .*onnect"):
            fetch(endpoint=endpoint)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_a_certificate_must_be_trusted(hub, monkeypatch, tmp_path, variable):
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    with FakeHub(hub.files, tls) as secure:
        with pytest.raises(OSError, match="certificate"):
            fetch(endpoint=secure.endpoint)
        monkeypatch.setenv(variable, str(tmp_path / "cert"))
        assert fetch(endpoint=secure.endpoint).read_bytes() == CONTENT


def test_the_program_shows_progress_and_then_starts_from_the_cache(hub, tmp_path):
    folder = write_tiny_gpt2(tmp_path / "tiny")
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    first = run_program("generate", REPOSITORY, "-p", "Hello", "-n", "8")
    assert first.stdout == generate_json(folder, "-p", "Hello", "-n", "8")["text"] + "\n"
    assert "model.safetensors        [####################] 100%" in first.stderr

    hub.front.requests.clear()
    assert run_program("generate", REPOSITORY, "-p", "Hello", "-n", "8").stdout == first.stdout
    assert hub.front.requests == []


def test_a_sharded_model_is_fetched_and_then_starts_from_the_cache(hub, tmp_path):
    folder = write_tiny_gpt2(tmp_path / "tiny")
    expected = generate_json(folder, "-p", "Hello", "-n", "4")["tokens"]
    weights = frit.load(folder / WEIGHTS)
    (folder / WEIGHTS).unlink()
    places = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(weights)}
    for part in set(places.values()):
        frit.save(folder / part, {name: x for name, x in weights.items() if places[name] == part})
    (folder / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": places}))
    hub.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert generate_json(REPOSITORY, "-p", "Hello", "-n", "4")["tokens"] == expected

    hub.front.requests.clear()
    assert generate_json(REPOSITORY, "-p", "Hello", "-n", "4")["tokens"] == expected
    assert hub.front.requests == []


def test_a_model_that_cannot_run_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = b'{"model_type": "mamba"}'
    with pytest.raises(ValueError, match="model_type is 'mamba'"):
        frit.models.LanguageModel.load(REPOSITORY)
    assert hub.storage.requests == []
