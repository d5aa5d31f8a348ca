"""Load TensorRT, and route its log to ours."""

import logging
from functools import cache
from typing import Any

from firmware_config.errors import EdgeError

log = logging.getLogger(__name__)

OLDEST_VERSION = (10, 3)


class TensorRtError(EdgeError):
    """TensorRT or the GPU is missing, or has failed."""


def import_tensorrt() -> Any:
    try:
        import tensorrt
    except (ImportError, OSError) as error:
        if "libnvdla_compiler" in str(error):
            raise TensorRtError(
                f"TensorRT lacks the package nvidia-l4t-dla-compiler ({error}); "
                "run: sudo apt install nvidia-l4t-dla-compiler"
            ) from error
        raise TensorRtError(
            f"TensorRT cannot be imported ({error}); it comes with JetPack, so make the virtual "
            "environment with --system-site-packages"
        ) from error
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < OLDEST_VERSION:
        raise TensorRtError(
            f"TensorRT {tensorrt.__version__} is older than 10.3; upgrade to JetPack 6.1 or later"
        )
    return tensorrt


@cache
def logger_for(trt: Any) -> Any:
    """One for the process, as TensorRT demands. Its own logger would write among our results."""

    class Logger(trt.ILogger):
        def log(self, severity: Any, text: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.WARNING):
                log.warning("TensorRT: %s", text)

    return Logger()
