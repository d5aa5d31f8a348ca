import csv
import subprocess

import numpy as np
import pytest
import soundfile

from tools.recipes.corpus import write_corpus
from tools.recipes.recordings import RATE_HZ
from tools.recipes.screening import TAGS
from tools.recipes.sources import list_recordings
from tools.recipes.synthetic.clips import MAKERS

CREDITS = """
| bark.wav | Ann | CC BY 4.0 | https://freesound.org/s/900001/ |
| old_bark.wav | Bob | CC BY-NC 3.0 | https://freesound.org/s/900002/ |
| tested_bark.wav | Cat | CC0 | https://freesound.org/people/cat/sounds/99955/ |
"""
SOURCES = """name,repository,commit,files,share,group,licence,credit,credit_files
game,owner/sounds,{commit},^game/,,,,,credits.md
field,owner/sounds,{commit},^field/,,(speaker\\d+),CC0,Dee,
"""
LABELS = """source,pattern,label
game,bark,dog
field,cry,baby_cry?
field,upload,baby_cry?ambience_voices
field,rain,ambience+rain
field,hall,room
field,saw,chainsaw?
field,speaker,speech
"""
HEARD_AT_HZ = {1000: "Baby cry, infant cry", 2000: "Speech", 3000: "Siren", 4000: "Chainsaw"}


def tone(hz, duration_s=0.5, rate_hz=RATE_HZ):
    return 0.1 * np.sin(2 * np.pi * hz * np.arange(int(duration_s * rate_hz)) / rate_hz)


def tagger(sound):
    hz = round(np.abs(np.fft.rfft(sound)).argmax() * RATE_HZ / len(sound), -2)
    return {tag: np.array([tag == HEARD_AT_HZ.get(hz)]) for own in TAGS.values() for tag in own}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    clone = root / "owner+sounds" / "repo"
    for folder in ("game", "field"):
        (clone / folder).mkdir(parents=True)
    (clone / "game/credits.md").write_text(CREDITS)
    for name in ("bark", "old_bark", "tested_bark", "uncredited_bark"):
        stereo = np.column_stack([tone(500, 1, 44100), -tone(500, 1, 44100)])
        soundfile.write(clone / f"game/{name}.wav", stereo, 44100)
    sounds = {
        "cry": tone(1000),
        "not_a_cry": tone(500),
        "upload": tone(500),
        "unlabelled": tone(500),
        "rain": np.concatenate([tone(hz, 29) for hz in (500, 2000, 3000)]),
        "saw": np.concatenate([tone(hz, 9) for hz in (4000, 500, 4000)]),
        "hall": np.concatenate([np.zeros(800), [0.5], tone(500) / 10]),
        **{f"speaker{n}_{word}": tone(500, 0.1) for n in range(20) for word in "ab"},
    }
    for name, sound in sounds.items():
        soundfile.write(clone / f"field/{name}.wav", sound, RATE_HZ)
    (clone / "field/speaker99.wav").write_text("not audio")

    def git(*arguments):
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        return subprocess.check_output(["git", "-C", clone, *author, *arguments], text=True)

    for command in ("init", "add .", "commit -m Add"):
        git(*command.split())
    (root / "sources.csv").write_text(SOURCES.format(commit=git("rev-parse", "HEAD").strip()))
    (root / "labels.csv").write_text(LABELS)
    for command in ("rm -r game", "commit -m Remove"):
        git(*command.split())
    write_corpus(list_recordings(root, root, []), root / "out", tagger)
    return root / "out"


def test_only_a_file_credited_as_open_and_in_no_test_set_is_taken_from_the_pinned_commit(corpus):
    (bark,) = corpus.glob("*/dog/*")
    sound, rate_hz = soundfile.read(bark)
    assert bark.name.startswith("game_bark-") and rate_hz == RATE_HZ
    assert len(sound) == pytest.approx(RATE_HZ, abs=20)
    assert sound.std() == pytest.approx(0.9 / 2**0.5, rel=0.05)
    with (corpus / "credits.csv").open() as file:
        credits = {row["licence"]: row["credit"] for row in csv.DictReader(file)}
    assert credits.keys() == {"CC0", "CC BY"} and "Ann" in credits["CC BY"]


def test_a_guess_is_kept_only_if_it_is_heard(corpus):
    assert [file.name.split("-")[0] for file in corpus.glob("*/baby_cry/*")] == ["field_cry"]
    assert not list(corpus.rglob("*not-a-cry*"))
    assert [file.parent.name for file in corpus.rglob("*upload*")] == ["ambience_voices"]
    assert not list(corpus.rglob("*unlabelled*"))


def test_ambience_loses_its_siren_and_keeps_talk_apart(corpus):
    pieces = sorted((file.parent.name, file.stem[-2:]) for file in corpus.glob("*/*/field_rain*"))
    rain = [("rain", "00"), ("rain", "01"), ("rain", "02")]
    assert pieces == [("ambience", "00"), ("ambience_voices", "01"), *rain]


def test_a_long_chainsaw_is_cut_and_loses_its_pauses(corpus):
    assert sorted(file.stem[-2:] for file in corpus.glob("*/chainsaw/*")) == ["00", "02"]


def test_no_speaker_is_both_trained_on_and_held_out(corpus):
    trained, held_out = (
        {file.name.split("-")[0] for file in corpus.glob(f"{split}/speech/*")}
        for split in ("train", "held_out")
    )
    assert len(trained) > len(held_out) > 0 and len(trained) + len(held_out) == 20


def test_a_room_starts_at_its_direct_sound(corpus):
    (hall,) = corpus.glob("rooms/*/*")
    assert np.abs(soundfile.read(hall)[0]).argmax() < 20


@pytest.mark.parametrize("label", MAKERS)
def test_each_synthetic_sound_is_audible_and_varies(label):
    for make in MAKERS[label]:
        first, second = (make(np.random.default_rng(seed)) for seed in range(2))
        assert np.isfinite(first).all() and first.std() > 0
        assert not np.array_equal(first, second)
