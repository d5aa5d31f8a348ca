import numpy as np
import pytest

from edge.classify.tagger_features import WINDOW_SAMPLES
from edge.inference.manifest import ModelDescription
from train.clips.batches import pack
from train.clips.examples import Examples
from train.clips.library import read_libraries
from train.clips.mixtures import Mixture, Mixtures, Sound
from train.clips.vary import vary

CLASSES = ("sirène", "door knock")
DESCRIPTION = ModelDescription(
    model="causal", classes=CLASSES, thresholds=dict.fromkeys(CLASSES, 1)
)
STEP = 2048


@pytest.fixture(scope="module")
def library(clips):
    return read_libraries([clips], CLASSES, 16000)[0]


def test_a_class_is_active_while_it_sounds_and_the_background_all_along(library):
    mixtures = Mixtures(library, DESCRIPTION, np.random.default_rng(0), 0, varied=False)
    knock, background = Sound(np.ones(3 * STEP - 1), 5 * STEP, 1), Sound(np.ones(21 * STEP), 0, 2)
    active, weights = mixtures.targets(Mixture(20, [knock], background))
    assert np.flatnonzero(active[:, 1]).tolist() == [5, 6, 7, 8, 9]
    assert (active[:, 0].any(), active[:, 2].all()) == (False, True)
    assert np.flatnonzero(weights[:, 1] == 0).tolist() == [10, 11]
    assert weights[5, 1] < weights[8, 1] / 5


def test_targets_and_the_teacher_stay_with_their_steps_through_tempo_and_packing(library):
    def teacher(windows):
        assert {len(each) for each in windows} == {WINDOW_SAMPLES}
        return np.ones((len(windows), 1))

    def marked():
        """Features and embeddings that are both the first output's target."""
        lesson = examples.lesson()
        marks = lesson.active[:, 0]
        features = np.broadcast_to(marks.repeat(8)[:, None], lesson.features.shape)
        embeddings = marks[lesson.taught_steps, None]
        return vary(lesson._replace(features=features, embeddings=embeddings), rng)

    examples, rng = Examples(library, DESCRIPTION, [0], teacher=teacher), np.random.default_rng(0)
    batch = pack((marked() for _ in range(99)), DESCRIPTION, 400)
    seen = batch.features[0, 4::8].mean(axis=1)[batch.places[batch.used]] > 0.5
    assert 0.1 < seen.float().mean() < 0.9
    assert seen.tolist() == (batch.active[:, 0] > 0).tolist()
    assert (batch.active[batch.taught_steps, 0] == batch.embeddings[:, 0]).float().mean() > 0.9
