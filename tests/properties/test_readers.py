"""A reader gives what was written, however it was saved; and damage gives only its own error."""

import csv
import io
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.audio.file import FileSource
from firmware_config.array_file import PRESETS, load_array
from firmware_config.errors import EdgeError
from firmware_config.settings import load_settings
from train.sets.labels import TAU_CLASSES, read_frames, read_tau_predictions, read_tau_spans

FORMS = [
    *((container, "PCM_16") for container in ("WAV", "WAVEX", "RF64", "W64", "FLAC", "AIFF")),
    *((container, "PCM_24") for container in ("WAV", "WAVEX", "RF64", "W64", "FLAC", "CAF")),
    *(("WAV", "PCM_32"), ("WAV", "FLOAT"), ("WAVEX", "FLOAT"), ("RF64", "FLOAT")),
    ("W64", "DOUBLE"),
]
TEXTS = {
    "array": (load_array, PRESETS["respeaker-usb"].read_bytes()),
    "settings": (
        load_settings,
        b'source = "a.wav"\nview = 8080\nclasses = ["dog"]\nthresholds = { dog = 0.7 }\n'
        b"ignore_sectors_deg = [[30, 60]]\n",
    ),
    "spans": (read_tau_spans, b"sound_event_recording,start_time,end_time,ele,azi\nknock,1,2,0,9"),
    "predictions": (read_tau_predictions, b"0,1,10,-20\n1,1,10,-20\n"),
    "frames": (partial(read_frames, classes=13), b"0,1,0,0.5,0.5,0\n1,1,0,0,1,0\n"),
}
ANGLES = st.integers(-360, 360).map(lambda quarters: quarters / 4)
DAMAGE = st.sampled_from([b"", b"\0", b"\xff" * 4, b"\0" * 4, *(e.encode() for e in '",;\n=[]-.9')])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("readers") / "file"


@st.composite
def spreadsheets(draw):
    """A function from rows to the bytes that some spreadsheet would save."""
    delimiter, point = draw(st.sampled_from([",.", ",,", ";.", ";,", "\t.", "\t,"]))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    ending = draw(st.sampled_from(["\n", "\r\n", "\r"]))
    encoding, minus = (
        draw(st.sampled_from(["utf-8", "utf-8-sig"])),
        draw(st.sampled_from("-\u2212")),
    )
    empty_columns, empty_rows = draw(st.integers(0, 2)), draw(st.integers(0, 2))

    def save(rows):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
        for row in rows:
            cells = [str(cell).replace(".", point).replace("-", minus) for cell in row]
            writer.writerows([[""] * len(row)] * empty_rows + [cells + [""] * empty_columns])
        return text.getvalue().encode(encoding)

    return save


def damaged(data, content, within):
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, within))
        stop = start + data.draw(st.sampled_from([0, 1, 4, len(content)]))
        content = content[:start] + data.draw(DAMAGE) + content[stop:]
    return content


def read_audio(path):
    with FileSource(path) as source:
        samples = np.concatenate([chunk.samples for chunk in source])
    return samples / (32768 if samples.dtype == np.int16 else 1), source.rate_hz


@settings(max_examples=40)
@given(
    spreadsheets(),
    st.lists(st.tuples(st.integers(0, 10), st.integers(0, 5000), ANGLES, ANGLES), max_size=5),
    st.permutations(range(6)),
    st.sampled_from([str.lower, str.upper, lambda name: name.replace("_", " ").title()]),
)
def test_events_read_the_same_from_any_spreadsheet(path, save, events, order, spell):
    header = map(spell, ["sound_event_recording", "start_time", "end_time", "azi", "ele", "notes"])
    spans = [[start / 4, start / 4 + 1, kind, *angles] for kind, start, *angles in events]
    rows = [[TAU_CLASSES[kind], start, end, *angles, ""] for start, end, kind, *angles in spans]
    path.write_bytes(save([[row[index] for index in order] for row in [[*header], *rows]]))
    assert read_tau_spans(path).tolist() == spans


@settings(max_examples=40)
@given(
    spreadsheets(),
    st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 12), ANGLES, ANGLES), max_size=5),
)
def test_frames_read_the_same_from_any_spreadsheet(path, save, labels):
    path.write_bytes(save([[frame, kind, 0, *angles] for frame, kind, *angles in labels]))
    assert read_frames(path, 13) == labels


@pytest.mark.parametrize("kind", TEXTS)
@settings(max_examples=40)
@given(data=st.data())
def test_damaged_text_is_read_or_refused_by_name(path, kind, data):
    read, content = TEXTS[kind]
    path.write_bytes(damaged(data, content, len(content)))
    try:
        read(path)
    except EdgeError as error:
        assert str(error).startswith(str(path))


@settings(max_examples=40)
@given(
    st.sampled_from(FORMS),
    st.sampled_from([8000, 44100, 48000]),
    st.tuples(st.integers(1, 30000), st.integers(1, 8)),
)
def test_audio_reads_the_same_from_any_container(path, form, rate_hz, shape):
    samples = np.random.default_rng(0).integers(-32768, 32768, shape) / 32768
    soundfile.write(path, samples, rate_hz, form[1], format=form[0])
    found, found_hz = read_audio(path)
    assert found_hz == rate_hz
    assert np.array_equal(found, samples)


@settings(max_examples=80)
@given(st.sampled_from(FORMS), st.data())
def test_a_damaged_header_gives_usable_samples_or_a_refusal(path, form, data):
    samples = np.random.default_rng(0).uniform(-1, 1, (2000, 4))
    soundfile.write(path, samples, 16000, form[1], format=form[0])
    path.write_bytes(damaged(data, path.read_bytes(), 120))
    with suppress(EdgeError):
        assert np.abs(read_audio(path)[0]).max() <= 4
