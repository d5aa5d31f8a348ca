"""Put a released run's checkpoints together again, since checkpoints are not kept in git.

Each `<name>.layout.json` holds all that the release wrote but the tensors' values. The network's
are the run's own weights, and the optimiser's moments start from zero.
"""

import json

import numpy as np
import torch


def write_checkpoints(run):
    with np.load(run / "weights.npz") as weights:

        def restore(fields):
            if "from_run" in fields:
                return torch.from_numpy(weights[fields["from_run"]])
            if "filled" in fields:
                return torch.full(fields["shape"], fields["filled"])
            return {int(key) if key.isdigit() else key: each for key, each in fields.items()}

        for layout in run.glob("*.layout.json"):
            checkpoint = json.loads(layout.read_text(), object_hook=restore)
            torch.save(checkpoint, run / layout.name.replace(".layout.json", ".ckpt"))
