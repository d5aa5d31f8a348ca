import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from edge import EdgeError
from tests.support.stand_in_yamnet import STAND_IN, accept_stand_in
from train.tagger.download import yamnet_file


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The file that a server on loopback gives in place of Google's."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    monkeypatch.setattr("train.tagger.download.URL", f"http://127.0.0.1:{server.server_port}/file")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    accept_stand_in(monkeypatch)
    (tmp_path / "file").write_bytes(STAND_IN)
    yield tmp_path / "file"
    server.shutdown()
    server.server_close()


def test_it_is_downloaded_once(served):
    assert yamnet_file() == STAND_IN
    served.unlink()
    assert yamnet_file() == STAND_IN


def test_a_damaged_copy_in_the_cache_is_replaced(served, tmp_path):
    yamnet_file()
    [kept] = (tmp_path / "cache/edge-seld").iterdir()
    kept.write_bytes(STAND_IN[:-1])
    assert yamnet_file() == kept.read_bytes() == STAND_IN


def test_a_wrong_file_is_refused_and_not_kept(served, tmp_path):
    served.write_bytes(b"<html>Sign in to this network</html>")
    with pytest.raises(EdgeError, match=r"the download: wrong SHA-256.*--backbone FILE"):
        yamnet_file()
    with pytest.raises(EdgeError, match=f"{served}: wrong SHA-256"):
        yamnet_file(served)
    assert not (tmp_path / "cache").exists()


def test_a_failed_download_says_where_to_get_the_file(served):
    served.unlink()
    with pytest.raises(EdgeError, match=r"not be downloaded .*download http://.*--backbone FILE"):
        yamnet_file()
    with pytest.raises(EdgeError, match="No such file"):
        yamnet_file(served)
