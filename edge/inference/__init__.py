"""Bundles, and the back ends that run their networks."""

import os

# onnxruntime's official builds report to their maker unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
