import pytest

from tests.support.browser import Chromium, Firefox


@pytest.fixture(scope="session", params=[Chromium, Firefox])
def browser(request, tmp_path_factory):
    if not request.param.program:
        pytest.skip("needs chromium-headless-shell or chromium, and firefox-esr")
    browser = request.param(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()
