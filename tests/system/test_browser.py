import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from hdenet import Predictor
from tests.environments import run
from tests.running import DEMO, PENGUIN, Server, trained
from tests.tables import planted

pytestmark = pytest.mark.system

COLUMN, CATEGORY, LABEL = (f'<img src=x onerror="alert({i})">$\'' for i in range(3))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    frame = planted(400).replace({"red": CATEGORY, "up": LABEL}).rename(columns={"x": COLUMN})
    for name, target, other in (("marked", "y", "amount"), ("values", "amount", "y")):
        trained(
            frame, folder, target, "--ignore", other, "--report", folder / f"{name}.html", name=name
        )
    shutil.copy(DEMO, folder)
    return folder


@pytest.fixture(scope="module")
def site(folder):
    with Server(folder, "--default-model", "penguins") as server:
        yield server


@pytest.fixture
def page():
    """Fails the test on a script error, a dialog, or a request that leaves the service."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(permissions=["clipboard-read", "clipboard-write"])
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        local = ("http://127.0.0.1", "file:", "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
        yield page
        browser.close()
    assert faults == []


def test_the_form_predicts_by_keyboard_and_shows_errors_beside_their_field(page, site):
    page.goto(site.url)
    expect(page.locator("#contributions .bar")).to_have_count(6)
    page.get_by_label("island").select_option("Biscoe")
    for name, value in {
        "bill_length_mm": "50",
        "bill_depth_mm": "15",
        "flipper_length_mm": "220",
    }.items():
        page.get_by_label(name).fill(value)
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_have_text("Gentoo")

    page.get_by_role("button", name="Copy as curl").click()
    assert '"label":"Gentoo"' in run("sh", "-c", page.evaluate("navigator.clipboard.readText()"))
    mass = page.get_by_label("body_mass_g")
    for text, note in (("4000000", "far outside"), ("heavy", "expected a number")):
        mass.fill(text)
        mass.press("Enter")
        expect(page.locator(f"#{mass.get_attribute('aria-describedby')}")).to_contain_text(note)
    expect(page.locator("#result")).to_be_hidden()


def test_an_uploaded_file_comes_back_scored_and_feeds_latency_and_drift(page, site, tmp_path):
    frame = pd.DataFrame([PENGUIN] * 600 + [PENGUIN | {"body_mass_g": "heavy"}])
    frame.to_csv(tmp_path / "birds.csv", index=False, sep=";", decimal=",")
    page.goto(site.url)
    expect(page.locator("#answer")).not_to_be_empty()
    page.locator("#file").set_input_files(tmp_path / "birds.csv")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download birds-predictions.csv").click()
    scored = pd.read_csv(download.value.path())
    assert scored["probability_Adelie"][0] == pytest.approx(
        Predictor(DEMO).predict_proba([PENGUIN])[0, 0]
    )
    assert "heavy" in scored["error"][600]
    expect(page.locator("#upload")).to_contain_text("could not be scored: 1")
    expect(page.locator("#drift .bar")).to_have_count(6)
    expect(page.locator("#latency")).to_contain_text("ms")


def test_markup_in_names_stays_text_and_a_phone_needs_no_sideways_scroll(page, site):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site.url)
    for model in ("values", "marked"):
        page.get_by_label("Model").select_option(model)
        expect(page.locator("#contributions")).to_contain_text(COLUMN)
    expect(page.locator("#probabilities")).to_contain_text(LABEL)
    page.get_by_label("colour").select_option(CATEGORY)
    assert '"probabilities"' in run("sh", "-c", page.locator("#curl").text_content())
    assert page.locator("main img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_both_pages_ask_for_the_key_and_the_docs_example_runs_offline(page):
    with Server(env={"HDENET_API_KEY": "s3cret"}) as server:
        page.goto(server.url)
        for key, prompt in (("wrong", "needs its API key"), ("s3cret", "refused")):
            expect(page.locator("dialog")).to_contain_text(prompt)
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
        expect(page.locator("#answer")).not_to_be_empty()
        assert "s3cret" not in page.locator("#curl").text_content()

        page.get_by_role("link", name="API docs").click()
        page.locator(".opblock-summary").first.click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table")).to_contain_text('"probabilities"')


@pytest.mark.parametrize("name", ["marked", "values"])
def test_the_report_opens_offline_with_every_figure_and_markup_as_text(page, folder, name):
    page.goto((folder / f"{name}.html").as_uri())
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert len(widths) == 6
    assert min(widths) > 100
    for text in (COLUMN, "correlation of radius with importance", "baseline"):
        expect(page.locator("main")).to_contain_text(text)
