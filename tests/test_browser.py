"""A newcomer's first minute: start JupyterLab with the launcher, run a cell, use its controls."""

import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from kernel_helpers import COIN

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
MISSING = [name for name in ("playwright", "jupyterlab") if not importlib.util.find_spec(name)]
MISSING += [] if CHROMIUM else ["Chromium"]
PATIENCE = 90  # seconds

pytestmark = pytest.mark.skipif(
    bool(MISSING) and os.environ.get("PPLKIT_REQUIRE_BROWSER") != "1", reason=f"needs {MISSING}"
)

THREE_CONTROLS = """\
@explore
def panel(alpha=slider(0.01, 100, value=1.72, log=True), coin=menu(["fair", "trick"]), name=textbox("Ada")):
    return viz(Bernoulli(0.5), kind="table", title=f"{name} has a {coin} coin at {alpha}.")
"""


@contextmanager
def jupyterlab(folder, home):
    """Yields a function from a notebook's name to its address. Nothing of the user's own set-up is read."""
    token = secrets.token_hex()
    private = {name: str(home / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")}
    command = [
        *[sys.executable, "-m", "pplkit", "lab", folder, "--no-browser", "--allow-root", "--ip=127.0.0.1"],
        *["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"],
        "--LabApp.extension_manager=readonly",
    ]
    server = subprocess.Popen(command, env={**os.environ, **private, "JUPYTER_TOKEN": token})
    try:
        deadline = time.monotonic() + PATIENCE
        while not (found := [path for path in home.glob("*/jpserver-*.json") if path.stat().st_size]):
            assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.1)
        yield lambda name: f"{json.loads(found[0].read_text())['url']}lab/tree/{name}?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE)


@contextmanager
def running_notebook(address):
    """A browser page on which all the notebook's cells have been started."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(address)
        page.get_by_text("(ipykernel) | Idle").wait_for()  # until then, JupyterLab ignores a request to run
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(
            '.lm-Menu [data-command="runmenu:run-all"], .lm-Menu [data-command="notebook:run-all-cells"]'
        ).click()
        yield page


def drag(page, fraction):
    handle = page.locator(".noUi-handle").first
    handle.hover()
    track = page.locator(".noUi-base").first.bounding_box()
    page.mouse.down()
    page.mouse.move(track["x"] + fraction * track["width"], track["y"], steps=5)
    page.mouse.up()


@contextmanager
def running_cell(source, home):
    """A browser page with a notebook that has loaded pplkit and started this cell."""
    assert not MISSING
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE * 1000)
    course = home / "course"
    course.mkdir()
    cells = [nbformat.v4.new_code_cell(text) for text in ("%load_ext pplkit", source)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), course / "lesson.ipynb")
    with jupyterlab(course, home) as address, running_notebook(address("lesson.ipynb")) as page:
        yield page, expect


def test_dragging_a_slider_changes_the_picture(tmp_path):
    with running_cell(COIN, tmp_path) as (page, expect):
        picture, readout = page.locator(".jp-OutputArea img"), page.locator(".widget-readout")
        before = picture.get_attribute("src")

        drag(page, 0)
        expect(readout).to_have_text("0")
        expect(picture).not_to_have_attribute("src", before)

        drag(page, 1)  # four heads in three tosses
        expect(page.locator(".jp-OutputArea [role=alert]")).to_contain_text("observe(Binomial(3, weight), heads)")
        expect(picture).to_have_count(0)

        drag(page, 0.5)
        expect(picture).to_be_visible()


def test_a_menu_and_a_textbox_work_and_a_log_slider_keeps_its_start(tmp_path):
    with running_cell(THREE_CONTROLS, tmp_path) as (page, expect):
        output = page.locator(".jp-OutputArea")
        expect(output.get_by_text("Ada has a fair coin at 1.72.")).to_be_visible()

        # A handle that had snapped to another step would have told the kernel, and these titles would show it.
        output.locator("select").select_option(label="trick")
        expect(output.get_by_text("Ada has a trick coin at 1.72.")).to_be_visible()

        output.get_by_role("textbox", name="name").fill("Ben")
        page.keyboard.press("Enter")
        expect(output.get_by_text("Ben has a trick coin at 1.72.")).to_be_visible()
        expect(output.locator(".widget-readout")).to_have_text("1.72")
