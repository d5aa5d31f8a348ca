"""The networks, by name."""

from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from train.models.causal import Causal

MODELS = {"causal": Causal}


def build_network(description: ModelDescription) -> Causal:
    if description.model not in MODELS:
        raise EdgeError(f"there is no model {description.model!r}; choose from {', '.join(MODELS)}")
    return MODELS[description.model](description, **description.model_settings)
