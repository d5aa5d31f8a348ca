"""The model, and the back end that runs it."""

from pathlib import Path

from calibrate.doctor.report import Verdict
from edge.inference.bundle import Bundle, load_bundle
from edge.inference.choose import open_backend
from edge.inference.reference import TOLERANCES, try_backend
from firmware_config.errors import EdgeError
from firmware_config.settings import Settings

_JETSON_MARK = Path("/etc/nv_tegra_release")


def check_model(settings: Settings) -> tuple[Verdict, Bundle]:
    bundle = load_bundle(settings.model)
    bundle.verify()
    manifest = bundle.manifest
    finding = (
        f"{settings.model or 'the starter'}: {manifest.model}, {len(manifest.classes)} classes"
    )
    return Verdict("ok", finding), bundle


def check_backend(settings: Settings, bundle: Bundle) -> Verdict:
    """Run the network on the inputs that export kept, and compare its answers."""
    with open_backend(
        bundle, backend=settings.backend, precision=settings.precision, state_dir=settings.state_dir
    ) as backend:
        trial = try_backend(backend, bundle)
    finding = f"{backend.name}, {backend.precision}"
    if trial.difference > TOLERANCES[backend.precision]:
        raise EdgeError(
            f"{finding}: its scores are {trial.difference:.2f} from those at export; "
            "try another precision or back end"
        )
    finding += f", {trial.step_ms:.2f} ms a step, with the answers expected"
    if settings.backend == "auto" and backend.name == "onnxruntime" and _JETSON_MARK.exists():
        finding += ", but this Jetson's GPU is not used"
        return Verdict("warning", finding, "run edge-compile, which says what TensorRT lacks")
    return Verdict("ok", finding)
