"""The TensorRT back end's logic, against stand-ins. With a GPU, pycuda's part is real as well."""

import json
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import typer

from edge import EdgeError, Listener
from edge.commands.compile import compile_engines
from edge.demo.scene import DEMO_ARRAY, render_scene
from edge.inference.bundle import load_bundle
from edge.inference.choose import open_backend
from firmware_config.array_file import load_array
from tests.support.events import SQUARE, hear, one_burst, without_identity
from tests.support.stand_in_cuda import Driver
from tests.support.stand_in_tensorrt import NAMES, TensorRt
from tests.support.wide import wide_bundle

BUNDLE = load_bundle()
GRAPHS = {name: BUNDLE.read(f"{name}.onnx") for name in ("fp32", "fp16", "int8")}
STEP = np.full(BUNDLE.manifest.step_shape, 0.5, np.float32)


@pytest.fixture
def install(monkeypatch):
    monkeypatch.setattr("edge.inference.trt.engines._TIMING_ROUNDS", 1)

    def install(version, cuda):
        trt = TensorRt(version, cuda)
        module = type(sys)("tensorrt")
        vars(module).update(vars(trt.module()))
        monkeypatch.setitem(sys.modules, "tensorrt", module)
        return trt

    return install


@pytest.fixture
def cuda(monkeypatch):
    driver = Driver()
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(driver=driver))
    yield driver
    assert not driver.pushed, "a context left pushed aborts the process at exit"
    assert not driver.memory, "device memory was not freed"


@pytest.fixture
def trt(install, cuda):
    return install("10.3", cuda)


def open_tensorrt(precision="fp32", **options):
    return open_backend(BUNDLE, backend="tensorrt", precision=precision, **options)


def demo_messages(backend, precision):
    with Listener(DEMO_ARRAY, backend=backend, precision=precision) as listener:
        return without_identity(listener.process(render_scene(load_array(DEMO_ARRAY))))


def engine_files(tmp_path):
    return list((tmp_path / "state/edge-seld/engines").glob("*.engine"))


@pytest.mark.parametrize(("version", "precision"), list(zip(NAMES, GRAPHS, strict=True)))
def test_each_version_gives_onnxruntimes_messages(install, cuda, version, precision):
    install(version, cuda)
    assert demo_messages("tensorrt", precision) == demo_messages("onnxruntime", precision)


def test_the_real_pycuda_gives_onnxruntimes_messages(install):
    driver = pytest.importorskip("pycuda.driver", exc_type=ImportError)
    install("10.3", driver)
    with ThreadPoolExecutor(1) as other_thread:
        found = other_thread.submit(demo_messages, "tensorrt", "fp32").result()
    assert found == demo_messages("onnxruntime", "fp32")
    assert driver.Context.get_current() is None


def test_the_stand_in_refuses_what_a_version_lacks(install, cuda):
    builder = install("11.4", cuda).module().Builder(None)
    with pytest.raises(AttributeError, match=r"11\.4 has no Builder\.platform_has_fast_fp16"):
        _ = builder.platform_has_fast_fp16


def test_a_step_allocates_nothing_and_leaves_the_state_on_the_gpu(trt, cuda):
    with open_tensorrt(slots=2) as backend, ThreadPoolExecutor(1) as other_thread:
        allocations, copied = cuda.allocations, cuda.bytes_copied
        spinning_waits = cuda.spinning_waits
        first, second = backend.infer(STEP, 0), backend.infer(STEP, 0)
        assert not np.array_equal(first, second)
        assert np.array_equal(other_thread.submit(backend.infer, STEP, 1).result(), first)
        backend.reset(0)
        assert np.array_equal(backend.infer(STEP, 0), first)
        assert (cuda.allocations, cuda.spinning_waits) == (allocations, spinning_waits)
        assert cuda.bytes_copied - copied == 4 * (STEP.nbytes + first.nbytes)


def test_engines_and_timings_are_kept(trt):
    for precision in ("fp32", "fp32", "fp16"):
        open_tensorrt(precision).close()
    assert trt.built == [GRAPHS["fp32"], GRAPHS["fp16"]]
    assert trt.caches_given == [b"", b"timing"]


@pytest.mark.parametrize("change", ["tensorrt", "gpu", "cut off", "empty", "bit flip"])
def test_a_stale_or_damaged_engine_is_rebuilt(trt, cuda, install, tmp_path, change):
    open_tensorrt().close()
    [path] = engine_files(tmp_path)
    content = path.read_bytes()
    flipped = content[:-1] + bytes([content[-1] ^ 1])
    path.write_bytes(
        {"cut off": content[:-9], "empty": b"", "bit flip": flipped}.get(change, content)
    )
    cuda.gpu_name = "Thor" if change == "gpu" else cuda.gpu_name
    later = install("10.16" if change == "tensorrt" else "10.3", cuda)
    open_tensorrt().close()
    open_tensorrt().close()
    assert len(later.built) == 1
    assert later.caches_given == [b"" if change in ("tensorrt", "gpu") else b"timing"]
    assert engine_files(tmp_path) == [path]


def test_auto_takes_the_fastest_that_passed(trt, caplog):
    trt.slow_graphs, trt.wrong_graphs = [GRAPHS["fp32"]], [GRAPHS["fp16"]]
    for _ in range(2):
        with caplog.at_level(logging.INFO, "edge"), open_backend(BUNDLE) as backend:
            assert (backend.name, backend.precision) == ("tensorrt", "int8")
    assert len(trt.built) == 3
    assert "the fp16 engine was refused" in caplog.text
    assert "fastest that passed" in caplog.text
    with pytest.raises(EdgeError, match="differs from the bundle's reference"):
        open_tensorrt("fp16")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("create_network", "create a network"),
        ("parse", "no such operator"),
        ("create_builder_config", "configuration"),
        ("create_timing_cache", "timing cache"),
        ("set_timing_cache", "timing cache"),
        ("build_serialized_network", "could not build"),
        ("deserialize_cuda_engine", "could not load"),
        ("create_execution_context", "execution context"),
        ("set_tensor_address", "refused the buffer"),
        ("execution", "could not run"),
    ],
)
def test_every_failure_is_noticed_and_none_is_final(trt, call, cause):
    trt.failing.add(call)
    with pytest.raises(EdgeError, match=cause):
        open_tensorrt()
    trt.failing.clear()
    open_tensorrt().close()


@pytest.mark.parametrize(
    "lack", ["no usable GPU", "older than 10.3", "pycuda cannot", "TensorRT cannot"]
)
def test_auto_falls_back_and_says_why_but_an_explicit_choice_fails(
    trt, cuda, monkeypatch, caplog, lack
):
    cuda.present = lack != "no usable GPU"
    if lack == "older than 10.3":
        sys.modules["tensorrt"].__version__ = "8.6.2"
    if lack.endswith("cannot"):
        monkeypatch.setitem(sys.modules, lack.split()[0].lower(), None)
    with caplog.at_level(logging.INFO, "edge"), open_backend(BUNDLE) as backend:
        assert backend.name == "onnxruntime"
    assert lack in caplog.text
    with pytest.raises(EdgeError, match=lack):
        open_tensorrt()


def test_a_folder_that_cannot_be_written_stops_compiling_but_not_listening(trt, tmp_path):
    (tmp_path / "file").touch()
    open_tensorrt(state_dir=str(tmp_path / "file")).close()
    with pytest.raises(EdgeError, match="--state-dir"):
        compile_engines(state_dir=tmp_path / "file")


def test_compile_reports_each_engine_and_tries_a_refused_one_again(trt, capsys):
    trt.wrong_graphs = [GRAPHS["int8"]]
    with pytest.raises(typer.Exit) as stop:
        compile_engines()
    assert stop.value.exit_code == 1
    engines = json.loads(capsys.readouterr().out)["engines"]
    assert [name for name, each in engines.items() if each["refusal"]] == ["int8"]
    assert engines["fp32"]["difference"] < 1e-4 < engines["fp32"]["step_ms"]
    trt.wrong_graphs = []
    compile_engines()
    assert trt.built == [*GRAPHS.values(), GRAPHS["int8"]]


def test_a_wide_model_gets_two_engines_and_a_precision_needs_both(trt, tmp_path, capsys):
    folder = wide_bundle(tmp_path / "wide", cat=8)
    trt.wrong_graphs = [load_bundle(folder).tagger.read("fp16.onnx")]
    with pytest.raises(typer.Exit):
        compile_engines(folder)
    engines = json.loads(capsys.readouterr().out)["engines"]
    assert [name for name, each in engines.items() if each["refusal"]] == ["fp16"]
    assert engines["fp16"]["refusal"].startswith("for the tagger")
    assert engines["int8"]["tagger"]["step_ms"] > 0
    [event] = hear(SQUARE, one_burst(), model=folder, backend="tensorrt")
    assert event["label"] == "cat"
    assert len(trt.built) == len(engine_files(tmp_path)) == 6


@pytest.mark.parametrize(("version", "used"), [("10.3", "fp32"), ("10.16", "fp16")])
def test_a_released_bundles_fp16_gru_is_kept_from_10_3(install, cuda, version, used):
    trt, bundle = (
        install(version, cuda),
        load_bundle(Path(__file__).parents[2] / "released/0.1.0/bundle"),
    )
    with open_backend(bundle, backend="tensorrt", precision="fp16") as backend:
        assert (backend.precision, trt.built) == (used, [bundle.read(f"{used}.onnx")])
