import numpy as np

from export.measure import calibration_feeds
from train.clips.examples import Example


def random_examples(description, count=4):
    shape = (
        count,
        2,
        description.memory_steps * description.step_frames,
        description.step_shape[3],
    )
    features = np.random.default_rng(0).random(shape, np.float32)
    return [Example(each, 0, description.memory_steps) for each in features]


def random_feeds(network, description):
    return calibration_feeds(network, description, random_examples(description, 1))
