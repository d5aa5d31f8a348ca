"""What export and evaluation need of any network."""

from abc import ABC, abstractmethod

from torch import Tensor, nn


class Network(nn.Module, ABC):
    @abstractmethod
    def initial_state(self, batch: int = 1) -> Tensor: ...

    @abstractmethod
    def scores(self, features: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """What the exported graph computes: the scores and the next state."""
