"""Options that several commands take. Their values are checked by the settings' schema."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

SourceArgument = Annotated[str | None, Argument(help="An audio file, or alsa:DEVICE.")]
ArrayOption = Annotated[str | None, Option(help="A preset's name or an array file.")]
ModelOption = Annotated[Path | None, Option(help="A bundle. The starter model by default.")]
BackendOption = Annotated[str | None, Option(metavar="auto|onnxruntime|tensorrt")]
PrecisionOption = Annotated[str | None, Option(metavar="auto|fp32|fp16|int8")]
StateDirOption = Annotated[Path | None, Option(help="Where engines and the outbox are kept.")]
DurationOption = Annotated[float | None, Option(help="Stop after so many seconds of audio.")]
ConfigOption = Annotated[Path | None, Option(help="A device.toml, which options override.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON on a terminal too.")]
