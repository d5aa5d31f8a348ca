"""A wide model before export: a streaming network's files, YAMNet's file and a head."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import onnx
from pydantic import BaseModel

from edge.inference.backend import Backend
from edge.inference.bundle import MANIFEST_NAME, TAGGER_PREFIX, Bundle, checksum, load_bundle
from edge.inference.manifest import Manifest, ModelDescription, Precision
from edge.inference.onnx_backend import OnnxBackend
from edge.inference.tagger import Tagger
from edge.localize.tracker import MOST_SOURCES
from train.tagger.backbone import read_backbone
from train.tagger.graph import GraphWriter
from train.tagger.head import Head

WIDE = "wide"
SHIPPED = Path(__file__).with_name("shipped")
HEAD_NAME, CHOICES_NAME = "head.npz", "choices.json"
_BACKBONE_NAME = "yamnet.tflite"
_RECORD_NAME = "wide_run.json"


class Choices(BaseModel):
    """What the recipe settled for the shipped head. `thresholds` is in the order of its outputs."""

    format_version: Literal[1] = 1
    thresholds: dict[str, float]
    streaming_weights: dict[str, float]
    smoothing: dict[str, float]


@dataclass(frozen=True)
class WideModel:
    description: ModelDescription
    head: Head
    backbone: bytes
    streaming_files: dict[str, bytes]

    @classmethod
    def shipped(cls, backbone: bytes) -> "WideModel":
        choices = Choices.model_validate_json((SHIPPED / CHOICES_NAME).read_bytes())
        return cls.on_starter(
            Head.from_bytes((SHIPPED / HEAD_NAME).read_bytes()), choices, backbone
        )

    @classmethod
    def on_starter(cls, head: Head, choices: Choices, backbone: bytes) -> "WideModel":
        starter, classes = load_bundle(), tuple(choices.thresholds)
        streamed = starter.manifest.classes
        tagger = Tagger(
            head_classes=classes,
            labels=read_backbone(backbone).labels,
            streaming_classes=streamed,
            streaming_weights={k: v for k, v in choices.streaming_weights.items() if k in streamed},
            smoothing=choices.smoothing,
        )
        description = _description(starter).model_copy(
            update={
                "model": WIDE,
                "classes": classes,
                "thresholds": choices.thresholds,
                "tagger": tagger,
            }
        )
        return cls(description, head, backbone, _files(starter))

    @classmethod
    def load(cls, folder: Path) -> "WideModel":
        """From a run or a bundle."""
        bundle = load_bundle(folder, _RECORD_NAME if is_wide_run(folder) else MANIFEST_NAME)
        head, backbone = Head.from_bytes(bundle.read(HEAD_NAME)), bundle.read(_BACKBONE_NAME)
        return cls(_description(bundle), head, backbone, _files(bundle))

    @property
    def tagger(self) -> Tagger:
        assert self.description.tagger
        return self.description.tagger

    def with_changes(self, **changes: Any) -> "WideModel":
        return replace(self, description=self.description.model_copy(update=changes))

    def tagger_graph(self, precision: Precision) -> onnx.ModelProto:
        graph = GraphWriter(precision)
        scores = self.head.write(graph, read_backbone(self.backbone))
        return graph.model(scores, self.tagger.output_shape[1])

    def open_backend(self) -> Backend:
        backend = OnnxBackend(self.streaming_files["fp32.onnx"], "fp32", MOST_SOURCES)
        backend.tagger = OnnxBackend(self.tagger_graph("fp32").SerializeToString(), "fp32")
        return backend

    def files(self) -> dict[str, bytes]:
        own = {HEAD_NAME: self.head.to_bytes(), _BACKBONE_NAME: self.backbone}
        return self.streaming_files | own

    def save_run(self, folder: Path) -> None:
        """The record goes last, so that a folder that has one is whole."""
        (folder / _RECORD_NAME).unlink(missing_ok=True)
        files = self.files()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        checksums = {name: checksum(content) for name, content in files.items()}
        record = Manifest(**self.description.model_dump(), checksums=checksums)
        (folder / _RECORD_NAME).write_text(record.model_dump_json(indent=1), encoding="utf-8")


def is_wide_run(folder: Path) -> bool:
    """Not once another model has been trained into the same folder."""
    return [path.name for path in folder.glob("*run.json")] == [_RECORD_NAME]


def is_wide(folder: Path) -> bool:
    is_bundle = (folder / MANIFEST_NAME).exists()
    return bool(load_bundle(folder).manifest.tagger) if is_bundle else is_wide_run(folder)


def _description(bundle: Bundle) -> ModelDescription:
    return ModelDescription(
        **bundle.manifest.model_dump(include=set(ModelDescription.model_fields))
    )


def _files(bundle: Bundle) -> dict[str, bytes]:
    """Those of the streaming network."""
    others = (TAGGER_PREFIX, HEAD_NAME, _BACKBONE_NAME)
    names = [name for name in bundle.manifest.checksums if name == Path(name).name]
    return {name: bundle.read(name) for name in names if not name.startswith(others)}
