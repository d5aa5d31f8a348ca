"""CPU at live pace on the test card, with MQTT and the outbox on, and ODAS's in the same run."""

import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from edge.command_line import print_result, run_command
from firmware_config.errors import CheckFailed
from tools.field.rig import Scene, background, cpu_s, join_scenes, open_rig

_WARM_UP_S = 2


def _ms_per_audio_s(scene: Scene, odas: Path | None, seconds: float) -> dict[str, float]:
    with open_rig(scene) as rig, ExitStack() as stack:
        rig.start()
        processes = {"edge_seld": rig.process}
        if odas:
            command = [str(odas.resolve()), "-s", "-c", str(scene.array.with_suffix(".live.cfg"))]
            processes["odas"] = stack.enter_context(
                subprocess.Popen(command, cwd=rig.folder, env=rig.env, stdout=subprocess.DEVNULL)
            )
            stack.callback(processes["odas"].kill)
        time.sleep(_WARM_UP_S)
        before_s = {name: cpu_s(process.pid) for name, process in processes.items()}
        time.sleep(seconds)
        if any(process.poll() is not None for process in processes.values()):
            raise CheckFailed("a program stopped early; see its log above")
        return {
            name: round((cpu_s(process.pid) - before_s[name]) * 1000 / seconds, 1)
            for name, process in processes.items()
        }


def cost(
    scenes: Path,
    odas: Annotated[
        Path | None,
        Option(help="An odaslive program. <array>.live.cfg, among the scenes, must read `mic`."),
    ] = None,
    seconds: float = 80,
) -> None:
    """Milliseconds of all threads for a second of audio: in the scenes, and in their background."""
    busy = join_scenes(scenes)
    rooms = {"busy": busy, "quiet": busy._replace(audio=background(busy, 40))}
    print_result({name: _ms_per_audio_s(scene, odas, seconds) for name, scene in rooms.items()})


if __name__ == "__main__":
    run_command(cost)
