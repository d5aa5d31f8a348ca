import sys

import pytest

from edge.inference.trt.library import TensorRtError, import_tensorrt


@pytest.mark.parametrize(
    ("missing", "advice"),
    [("libnvdla_compiler.so", "nvidia-l4t-dla-compiler"), ("tensorrt", "--system-site-packages")],
)
def test_a_failed_import_names_its_own_fix(tmp_path, monkeypatch, missing, advice):
    (tmp_path / "tensorrt.py").write_text(f"raise ImportError('{missing}: cannot open')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    with pytest.raises(TensorRtError, match=advice):
        import_tensorrt()
