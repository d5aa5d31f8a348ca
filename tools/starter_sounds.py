"""Sort three public collections into class folders for the starter, by their files' names.

The model card says where each comes from. A sound that might be one of the classes, or might
not, is left out.
"""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from typer import Option

from edge.commands.command_line import run_command
from train.clips.training import RATE_HZ
from train.cores import on_all_cores
from train.sets.folders import read_clip

_LONGEST_S = 6
_ONE_CRY_IN = 8

# The first pattern that is found in a name gives its folder, and None leaves it out.
Rules = dict[str, str | None]
BERKLEE: Rules = {
    r"^door_?(slam|shut|close)": "doorslam",
    r"^dog": "dog",
    r"police_?siren": "siren",
    r"^laughter": "laughter",
    r"^(old|modern)_phone": "phone",
    r"slam|(?<!y_)door(?!_creak|_squeak|bell)|trunk|thud|thump|bang|board|explosion|gunfire": None,
    r"wood_(box|slap|pole)|on_wood|^tap(s|ping)|^hit|hollowhit|reverb|dumpster|locker|kick": None,
    r"siren|alarm|phone_tone|^ring|laugh|talk|crowd|cheers|child|store|ambi|outside|outdoors": None,
    r"vocoder|street|hallway|collage|animal|yell|pig_imp|weird_saw|martin": None,
    r"voice|vocal|tone|scream|mouth|whistl|flute|squea|squee|balloon|violin|cello|min\b": "calls",
    r"motor|engine|drill|dremel|shaver|vacuum|fan|tool|blender|electric|saw|train|car_": "machines",
    r"synth|analog|^fm_|piano|guitar|bass|arp|theremin|drum|cym|sitar|kalimba|loop|groove": "music",
    r"metal|bell|glass|can|tin|clang|chain|chime|bowl|pan|lid|hubcap|gong": "ringing",
    r"": "things",
}
GAME: Rules = {
    # Their licences ask for the same on what is made from them.
    r"duck_quack_01|ghost|giraffe|lava|loon|robot|toucan|swan|node_": None,
    r"dry|cock|reload|gun_pump|knock|laugh|door_close|howl|undead|zombie|vomit|fireworks": None,
    r"explosion|fireball|plasma|ricochet|_hit": None,
    r"ar_burst|(ar|pistol|rifle|small|shotgun)_fire": "gunshot",
    r"bark": "dog",
    r"bird|canary|chicken|crow|duck|goose|owl_|parrot|peacock|penguin|pigeon|quail|gull": "birds",
    r"turkey|vulture|woodpecker": "birds",
    r"bee|cicada|cricket|grasshopper|frog|bat_|mouse|cobra|snake": "small_animals",
    r"bear|camel|cat_|cow|dolphin|elephant|goat|gorilla|horse|hyena|jaguar|lamb|leopard": "mammals",
    r"lion|monkey|pig_|raccoon|sheep|squirrel|tiger|whale|wolf|yak|zebra": "mammals",
    r"rooster|clock_tick": None,  # The clock seems to be one of the test clips.
    r"": "things",
}


def sort_sounds(
    out: Path,
    berklee: Annotated[Path, Option(help="The OLPC Berklee library's folder.")],
    game: Annotated[Path, Option(help="A checkout of AntumMT/mod-sounds.")],
    cries: Annotated[Path, Option(help="The cleaned donateacry corpus.")],
) -> None:
    """Write OUT/<kind>/<name>.ogg, without long silences."""
    chosen = [(path, "baby_cry") for path in sorted(cries.rglob("*.wav"))[::_ONE_CRY_IN]]
    for paths, rules in ((berklee.glob("*.mp3"), BERKLEE), (game.glob("sounds/*.ogg"), GAME)):
        for path in paths:
            if kind := next(v for k, v in rules.items() if re.search(k, path.stem.lower())):
                chosen.append((path, kind))

    def write(job: tuple[Path, str]) -> None:
        path, kind = job
        if clip := read_clip(path, RATE_HZ):
            sound = clip.samples[: _LONGEST_S * RATE_HZ]
            (out / kind).mkdir(parents=True, exist_ok=True)
            soundfile.write(out / kind / f"{path.stem}.ogg", sound / np.ptp(sound) * 0.9, RATE_HZ)

    on_all_cores(write, chosen, "Clips")


if __name__ == "__main__":
    run_command(sort_sounds)
