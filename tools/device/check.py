"""Install a package from edge-provision in a folder, and run it on a mocked Orin under qemu."""

import json
import re
import shutil
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import tomli_w
from typer import Option

from edge.commands.command_line import run_command
from edge.demo.scene import SCENE_S, TRUTH, DemoSource
from firmware_config.array_file import load_array
from firmware_config.errors import CheckFailed, EdgeError
from firmware_config.provision.layout import JETPACKS
from tests.support.card import load_card
from tools.device import front_end_digest
from tools.device.emulator import Emulator, run
from tools.device.root import DeviceRoot

_CARD = Path(__file__).parents[2] / "tests/support/card.c"
_LISTEN_S = 6


def check(
    package: Path,
    work: Annotated[Path, Option(help="Downloads are kept here.")] = Path("build/aarch64"),
    jetpack: int = 6,
    cuda_headers: Annotated[Path | None, Option(help="Compile pycuda too, with these.")] = None,
) -> None:
    """Run as root, with a package that holds the starter model."""
    work = work.absolute()
    emulator = Emulator(work, JETPACKS[jetpack])
    shutil.rmtree(work / "root", ignore_errors=True)
    root = DeviceRoot(work / "root")
    root.dpkg("--install", package)
    _expect("systemd-analyze verify finds nothing", not (findings := root.verify_units()), findings)
    # The folder is not /, so the settings are pointed into it.
    config = root.etc / "device.toml"
    paths = {
        "array": "array.toml",
        "model": str(root.home / "bundle"),
        "state_dir": str(root.state),
    }
    config.write_text(tomli_w.dumps(paths | {"source": "alsa:mic", "duration": _LISTEN_S}))

    if jetpack == 6:
        _check_mock(emulator, root)
    _check_front_end(emulator, root)
    _check_demo(emulator, root)
    _check_service(emulator, root, work)
    _check_installer_tools(emulator, root)
    if cuda_headers:
        _check_pycuda(emulator, root, cuda_headers, work)

    edited, state = config.read_bytes(), sorted(root.state.rglob("*"))
    root.dpkg("--install", package)
    kept = (config.read_bytes(), sorted(root.state.rglob("*"))) == (edited, state)
    _expect("an upgrade keeps settings and state", kept)
    root.dpkg("--purge", "edge-seld")
    _expect("purging leaves nothing", not root.leftovers(), root.leftovers())


def _check_mock(emulator: Emulator, root: DeviceRoot) -> None:
    """The later checks say nothing of offline cores unless the mock does provoke the abort."""
    script = "import onnxruntime, sys; onnxruntime.InferenceSession(sys.argv[1])"
    try:
        graph = root.home / "bundle/fp32.onnx"
        output = emulator.run("-c", script, graph, PYTHONPATH=str(root.home / "lib"))
    except EdgeError as error:
        output = str(error)
    _expect("onnxruntime alone aborts with these cores offline", "Assertion" in output, output)


def _check_front_end(emulator: Emulator, root: DeviceRoot) -> None:
    there = json.loads(emulator.run(front_end_digest.__file__, PYTHONPATH=str(root.home / "lib")))
    differing = there.items() ^ front_end_digest.digests().items()
    _expect(f"the front end's {len(there)} outputs equal this machine's", not differing, differing)


def _check_demo(emulator: Emulator, root: DeviceRoot) -> None:
    there = _ends(emulator.run("-IS", root.path / "usr/bin/edge-run", "--demo"))
    here = _ends(run([Path(sys.executable).with_name("edge-run"), "--demo"]))
    named = len(there) == len(TRUTH) and [end[0] for end in there] == [end[0] for end in here]
    _expect(f"the demo gives this machine's {len(there)} labels", named, (there, here))
    # The localiser works in floating point, so this is not exact.
    apart_deg = np.abs(np.subtract([end[1:] for end in there], [end[1:] for end in here])).max()
    _expect(f"and its directions, within {apart_deg:.1f} degrees", apart_deg <= 0.5, (there, here))


def _check_service(emulator: Emulator, root: DeviceRoot, work: Path) -> None:
    service = ["-IS", str(root.home / "bin/edge-service"), f"--config={root.etc}/device.toml"]
    emulator.run(*service, "prepare")
    demo = DemoSource(load_array(root.etc / "array.toml"), SCENE_S)
    audio = np.concatenate([chunk.samples for chunk in demo]) / 2**15
    emulator.compile_library(_CARD, work / "card.so", "-lasound")
    card = load_card(work / "card.so", work, audio, demo.rate_hz)
    output = emulator.run(*service, "listen", **card)
    heard = _ends(output)
    _expect(f"pyalsaaudio compiles offline, and the service hears {heard}", bool(heard), output)
    _expect("the bundle took over", (root.state / "bundles/current/model.json").exists(), output)


def _check_installer_tools(emulator: Emulator, root: DeviceRoot) -> None:
    for command in sorted((root.path / "usr/bin").glob("edge-*")):
        output = emulator.run("-IS", command, "--version")
        _expect(f"{command.name} starts", output.startswith("edge-seld "), output)
    imports = (
        "import scipy.optimize, matplotlib.figure, websockets, paho.mqtt.client\n"
        "from edge.clips.privacy import SpeechRemover; SpeechRemover(); print('ok')"
    )
    output = emulator.run("-c", imports, PYTHONPATH=str(root.home / "lib"))
    _expect("the libraries that are imported late load", output.endswith("ok\n"), output)


def _check_pycuda(emulator: Emulator, root: DeviceRoot, headers: Path, work: Path) -> None:
    """The driver is a stand-in, whose every function answers that there is no device."""
    cuda, driver = work / "cuda", work / "cuda/lib64/libcuda.so"
    shutil.copytree(headers, cuda / "include", dirs_exist_ok=True)
    driver.parent.mkdir(exist_ok=True)
    text = "".join((headers / name).read_text() for name in ("cuda.h", "cudaProfiler.h"))
    names = set(re.findall(r"\bcu[A-Z]\w+", text)) - {"cuGetErrorString"}
    (cuda / "driver.c").write_text(
        'int cuGetErrorString(int code, const char **text) { *text = "no device"; return 0; }\n'
        + "".join(f"int {name}(void) {{ return 100; }}\n" for name in names)
    )
    emulator.compile_library(cuda / "driver.c", driver)
    script = (
        "import pathlib, sys; from firmware_config.provision.native import build_pycuda\n"
        "build_pycuda(*map(pathlib.Path, sys.argv[1:]))"
    )
    emulator.run("-c", script, root.home, cuda, PYTHONPATH=str(root.home / "lib"))
    script = "from edge.inference.trt.gpu import Gpu\ntry: Gpu()\nexcept Exception as e: print(e)"
    paths = f"{root.home}/lib:{root.home}/built/pycuda"
    output = emulator.run("-c", script, PYTHONPATH=paths, LD_LIBRARY_PATH=str(driver.parent))
    called = "cuInit failed: no device" in output
    _expect("pycuda compiles offline, imports and calls the driver", called, output)


def _ends(output: str) -> list[tuple[str, float, float]]:
    messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    ends = [each for each in messages if each["phase"] == "end"]
    return [(each["label"], each["azimuth"], each["elevation"]) for each in ends]


def _expect(claim: str, holds: bool, evidence: object = "") -> None:
    if not holds:
        raise CheckFailed(f"not so: {claim}\n{evidence}")
    print(f"ok  {claim}", flush=True)


if __name__ == "__main__":
    run_command(check)
