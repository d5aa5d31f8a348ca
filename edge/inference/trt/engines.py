"""This device's engines for a bundle: built when missing, checked, timed and kept."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edge.inference.bundle import Bundle, checksum
from edge.inference.manifest import Precision
from edge.inference.reference import TOLERANCES, Trial, try_backend
from edge.inference.trt.backend import TensorRtBackend
from edge.inference.trt.builder import build_plan
from edge.inference.trt.gpu import Gpu
from edge.inference.trt.library import TensorRtError, import_tensorrt
from edge.inference.trt.store import Store

log = logging.getLogger(__name__)

_TIMING_CACHE = "timing.cache"
_TIMING_ROUNDS = 5


@dataclass(frozen=True)
class Engine:
    precision: Precision
    refusal: str | None = None
    difference: float | None = None
    step_ms: float | None = None
    build_s: float | None = None
    plan: bytes = field(default=b"", repr=False)
    tagger: "Engine | None" = None  # A wide model's second engine.

    def notes(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("plan", "tagger")}

    def report(self) -> dict[str, Any]:
        tagger = {"tagger": self.tagger.report()} if self.tagger else {}
        return self.notes() | {"bytes": len(self.plan)} | tagger

    @property
    def total_ms(self) -> float:
        return (self.step_ms or 0) + (self.tagger.total_ms if self.tagger else 0)


class Engines:
    def __init__(self, bundle: Bundle, state_dir: Path) -> None:
        self._bundle, self._trt, self.gpu = bundle, import_tensorrt(), Gpu()
        self.tensorrt_version: str = self._trt.__version__
        self.store = Store(state_dir / "engines", self.tensorrt_version, self.gpu.name)

    def obtain(self, precision: Precision, retry_refused: bool = False) -> Engine:
        """A wide model's precision is refused if either of its engines is."""
        # Up to format 2, fp16.onnx has an FP16 GRU, which TensorRT 10.3 computes wrongly.
        has_fp16_gru = precision == "fp16" and self._bundle.manifest.format_version < 3
        if has_fp16_gru and self.tensorrt_version.startswith("10.3"):
            log.info("FP32 stands in for this older bundle's FP16; export it again to use FP16")
            precision = "fp32"
        engine = self._obtain(self._bundle, precision, retry_refused)
        if not self._bundle.manifest.tagger:
            return engine
        tagger = self._obtain(self._bundle.tagger, precision, retry_refused)
        refusal = engine.refusal or (tagger.refusal and f"for the tagger, {tagger.refusal}")
        return replace(engine, refusal=refusal, tagger=tagger)

    def open(self, engine: Engine, slots: int = 1) -> TensorRtBackend:
        with ExitStack() as on_failure:
            opened = TensorRtBackend(self._trt, self.gpu, engine.plan, engine.precision, slots)
            on_failure.enter_context(opened)
            opened.tagger = self.open(engine.tagger) if engine.tagger else None
            on_failure.pop_all()
        return opened

    def _obtain(self, bundle: Bundle, precision: Precision, retry_refused: bool) -> Engine:
        """A disagreement is remembered too, so that it does not cost a build at every start."""
        graph = bundle.read(f"{precision}.onnx")
        name = checksum(graph)[:32] + ".engine"
        if stored := self.store.read(name):
            engine = replace(Engine(**stored[0]), precision=precision, plan=stored[1])
            if engine.refusal and not retry_refused:
                return engine
            if not engine.refusal and self._still_works(bundle, engine):
                return engine
        try:
            engine = self._build(bundle, precision, graph)
        except TensorRtError as error:
            # Not remembered, since a lack of memory may pass.
            return Engine(precision, refusal=str(error))
        self.store.write(name, engine.notes(), engine.plan)
        return engine

    def _try(self, bundle: Bundle, engine: Engine, rounds: int = 1) -> Trial:
        with self.open(engine) as backend:
            return try_backend(backend, bundle, rounds)

    def _still_works(self, bundle: Bundle, engine: Engine) -> bool:
        try:
            return self._try(bundle, engine).difference <= TOLERANCES[engine.precision]
        except TensorRtError as error:
            log.warning("The stored %s engine is of no use: %s", engine.precision, error)
            return False

    def _build(self, bundle: Bundle, precision: Precision, graph: bytes) -> Engine:
        log.info("Building the %s%s engine for %s", bundle.prefix, precision, self.gpu.name)
        _, timings = self.store.read(_TIMING_CACHE) or ({}, b"")
        start = time.perf_counter()
        with self.gpu.current():
            plan, timings = build_plan(self._trt, graph, timings)
        build_s = round(time.perf_counter() - start, 2)
        self.store.write(_TIMING_CACHE, {}, timings)
        difference, step_ms = self._try(bundle, Engine(precision, plan=plan), _TIMING_ROUNDS)
        refusal = None
        if difference > TOLERANCES[precision]:
            plan = b""
            refusal = (
                f"its output differs from the bundle's reference by {difference:.3f}, "
                f"and the limit is {TOLERANCES[precision]}"
            )
        return Engine(precision, refusal, round(difference, 6), round(step_ms, 4), build_s, plan)


def fastest(engines: list[Engine]) -> Engine | None:
    passed = [engine for engine in engines if not engine.refusal]
    return min(passed, key=lambda engine: engine.total_ms, default=None)
