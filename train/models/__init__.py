"""The networks, by name."""

from edge.inference.manifest import ModelDescription
from firmware_config.errors import EdgeError
from train.models.causal import Causal
from train.models.fixed_array import ClassWise, FixedArrayNetwork, Locator
from train.models.network import Network
from train.models.recipe import PRESETS, Recipe

CAUSAL = "causal"
MODELS = (CAUSAL, *PRESETS)


def check_model_name(model: str) -> None:
    if model not in MODELS:
        raise EdgeError(f"there is no model {model!r}; choose from {', '.join(MODELS)}")


def build_network(description: ModelDescription) -> Network:
    check_model_name(description.model)
    if description.fixed_array:
        return build_fixed_array_network(description)
    return Causal(description)


def build_fixed_array_network(description: ModelDescription) -> FixedArrayNetwork:
    kind = ClassWise if description.classes else Locator
    return kind(Recipe(**description.model_settings), description)
