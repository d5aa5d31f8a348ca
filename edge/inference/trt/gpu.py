"""The GPU's primary context, which TensorRT uses too."""

from collections.abc import Iterator
from contextlib import contextmanager

from edge.inference.trt.library import TensorRtError


class Gpu:
    def __init__(self) -> None:
        try:
            from pycuda import driver
        except ImportError as error:
            raise TensorRtError(
                f"pycuda cannot be imported ({error}); with /usr/local/cuda/bin on PATH, "
                "run: pip install 'edge-seld[jetson]'"
            ) from error
        self.cuda = driver
        try:
            driver.init()
            device = driver.Device(0)
            self.name = "{} (sm_{}{})".format(device.name(), *device.compute_capability())
            self._context = device.retain_primary_context()
        except driver.Error as error:
            raise TensorRtError(
                f"no usable GPU ({error}); on a Jetson, join the video and render groups"
            ) from error

    @contextmanager
    def current(self) -> Iterator[None]:
        """Contexts belong to a thread, and one left pushed aborts the process at exit."""
        try:
            self._context.push()
            try:
                yield
            finally:
                self._context.pop()
        except self.cuda.Error as error:
            raise TensorRtError(f"{self.name}: CUDA failed ({error})") from error
