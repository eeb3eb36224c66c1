import os
import shutil
from functools import cache
from html import escape
from pathlib import Path

import matplotlib
import pytest

import pdbench
from reporting import studies


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Return the results of a named study. Each runs once, so a test that changes a folder copies it first."""

    @cache
    def run(name, formats="html"):
        config, loans = getattr(studies, name)()
        config["output"] = {"formats": formats.split()}
        return pdbench.run(config, loans, out=tmp_path_factory.mktemp(name) / "run", mlflow=False)

    return run


@pytest.fixture(scope="session")
def full(study):
    return study("full", "word excel")


@pytest.fixture(scope="session")
def awkward(study):
    return study("awkward", "word excel")


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Return a function that starts Chromium with one DejaVu font, from matplotlib's files, as its only font."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:

        @cache
        def with_font(family):
            folder = tmp_path_factory.mktemp("fonts")
            fonts = escape(str(Path(matplotlib.get_data_path(), "fonts", "ttf")))
            only = f'<match><edit name="family" mode="assign_replace"><string>{family}</string></edit></match>'
            settings = folder / "fonts.conf"
            settings.write_text(f"<fontconfig><dir>{fonts}</dir><cachedir>{folder}</cachedir>{only}</fontconfig>")
            environment = os.environ | {"FONTCONFIG_FILE": str(settings)}
            return playwright.chromium.launch(executable_path=chromium, args=quiet, env=environment)

        yield with_font


@pytest.fixture
def browser(launch):
    return launch("DejaVu Sans")
