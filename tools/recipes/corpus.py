"""Build the training corpus from the public sources that sources.csv lists."""

import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import av
import numpy as np
import soundfile
from typer import Argument, Option

from edge.commands.command_line import run_command
from firmware_config.errors import EdgeError
from tools.recipes import recordings
from tools.recipes.recordings import RATE_HZ
from tools.recipes.screening import Tagger, screened, yamnet_tagger
from tools.recipes.sources import Recording, list_recordings
from tools.recipes.synthetic.clips import write_synthetic
from train.cores import on_all_cores
from train.tagger.download import yamnet_file

# How much of a file is read. More adds hours, but little variety.
_LONGEST_S = {"room": 4, "music": 60, "ambience": 600, "ambience_voices": 600, "chainsaw": 120}
_LONGEST_CLIP_S = 20
_SHORTEST_S = 0.05
_AMBIENCE_PIECE_S = 30  # Screening drops a whole piece, so longer ones lose more.
_CLASS_PIECE_S = 10
_PIECES_A_CLASS = 6  # From one recording, so that a long one does not outweigh the rest.


def build_corpus(
    clones: Annotated[Path, Argument(help="Where the repositories are, or are cloned to.")],
    out: Path,
    clips: Annotated[
        list[Path] | None,
        Option(exists=True, help="Class folders from DCASE 2016, SESA or LibriSpeech. Repeatable."),
    ] = None,
    backbone: Annotated[Path | None, Option(help="A copy of YAMNet's file.")] = None,
) -> None:
    """Write OUT/{train,held_out,synthetic}/<class>/, OUT/rooms/ and the credits."""
    if out.exists() and any(out.iterdir()):
        raise EdgeError(f"{out} is not empty; files of an earlier corpus would be trained on")
    if not clips:
        print("Without --clips, most real sirens, gunshots, knocks and phones are missing.")
    tagger = yamnet_tagger(yamnet_file(backbone))
    write_corpus(list_recordings(Path(__file__).parent, clones, clips or []), out, tagger)
    write_synthetic(out / "synthetic", out / "train")


def write_corpus(found: list[Recording], out: Path, tagger: Tagger) -> None:
    def write(recording: Recording) -> list[list[str]]:
        split, rows = "held_out" if recording.held_out else "train", []
        for label, suffix, sound in _clips(recording, tagger):
            folder = Path("rooms", split) if label == "room" else Path(split, label)
            file = folder / f"{recording.name}{suffix}.wav"
            (out / folder).mkdir(parents=True, exist_ok=True)
            subtype = "FLOAT" if label == "room" else "PCM_16"
            soundfile.write(out / file, recordings.at_full_scale(sound), RATE_HZ, subtype)
            credit = recording.credit
            rows.append(
                [str(file), recording.source, recording.path, credit.licence, credit.author]
            )
        return rows

    rows = [row for own in on_all_cores(write, found, "Recordings") for row in own]
    _write_table(out / "clips.csv", ["file", "source", "path", "licence", "credit"], rows)
    credits = {(source, licence, credit) for _, source, _, licence, credit in rows}
    _write_table(out / "credits.csv", ["source", "licence", "credit"], [*map(list, credits)])


def _clips(recording: Recording, tagger: Tagger) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each clip's label, the end of its name and its samples.

    The label `ambience+rain` gives pieces of ambience, and shorter ones as `rain`.
    """
    label, _, also = recording.label.partition("+")
    kind = label.partition("?")[0]
    try:
        data = recording.store.read(recording.path)
        sound = recordings.decode(data, _LONGEST_S.get(kind, _LONGEST_CLIP_S))
    except av.FFmpegError as error:  # Some uploads to the crowd-sourced sets are damaged.
        print(f"Left out {recording.path} of {recording.source}: {error.strerror}")
        return
    if label == "room":
        yield label, "", recordings.from_direct_sound(sound)
        return
    sound = recordings.without_silent_ends(sound)
    if len(sound) < _SHORTEST_S * RATE_HZ:
        return
    if kind == "chainsaw" and len(sound) > _LONGEST_CLIP_S * RATE_HZ:  # Real ones are scarce.
        for number, piece in enumerate(recordings.pieces(sound, _CLASS_PIECE_S)):
            if kept := screened(label, piece, tagger):
                yield kept, f"_{number:02}", piece
        return
    if not label.startswith("ambience"):
        if kept := screened(label, sound, tagger):
            yield kept, "", sound
        return
    short: list[np.ndarray] = []
    for number, piece in enumerate(recordings.pieces(sound, _AMBIENCE_PIECE_S)):
        if piece.any() and (kept := screened(label, piece, tagger)):
            yield kept, f"_{number:02}", piece
            if also and kept == label:
                short += filter(np.any, recordings.pieces(piece, _CLASS_PIECE_S))
    for number in range(0, len(short), len(short) // (_PIECES_A_CLASS + 1) + 1):
        yield also, f"_{number:02}", short[number]


def _write_table(path: Path, header: list[str], rows: list[list[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *sorted(rows)])


if __name__ == "__main__":
    run_command(build_corpus)
