import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from selenium import webdriver

from hdenet import Predictor
from tests.environments import run
from tests.running import DEMO, PENGUIN, PENGUINS, Server, eventually, trained
from tests.tables import CUSTOMER, planted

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


def choose_file(page, name, text):
    page.locator("#file").set_input_files(
        {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    )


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


def test_an_uploaded_file_comes_back_on_its_own_lines_and_feeds_drift(page, site):
    frame = pd.DataFrame([PENGUIN] * 600 + [PENGUIN | {"body_mass_g": "heavy"}])
    lines = frame.to_csv(index=False, sep=";", decimal=",").splitlines()
    page.goto(site.url)
    expect(page.locator("#answer")).not_to_be_empty()
    choose_file(page, "birds.csv", "\n".join([*lines[:3], "", *lines[3:]]))
    expect(page.locator("#upload")).to_contain_text("600 rows scored by penguins")
    expect(page.locator("#upload")).to_contain_text('line 603, column "body_mass_g"')
    with page.expect_download() as download:
        page.get_by_role("link", name="Download birds-predictions.csv").click()
    scored = pd.read_csv(download.value.path(), sep=";", decimal=",")
    assert scored["probability_Adelie"][0] == pytest.approx(
        Predictor(DEMO).predict_proba([PENGUIN])[0, 0]
    )
    assert "heavy" in scored["error"][600]
    expect(page.locator("#drift .bar")).to_have_count(6)
    expect(page.locator("#latency")).to_contain_text("ms")


def test_cells_with_two_readings_are_settled_by_the_pages_controls(page, models):
    with Server(models / "customers.onnx") as server:
        page.goto(server.url)
        expect(page.locator("#answer")).not_to_be_empty()
        row = CUSTOMER | {"joined": "01/02/2023", "price": "1,234", "a b": 3}
        choose_file(page, "t.csv", pd.DataFrame([row]).to_csv(index=False))
        for control in ("Decimal mark", "Date order"):
            expect(page.locator("#upload")).to_contain_text(f"choose the “{control}” above")
        expect(page.locator("#upload")).not_to_contain_text("--")
        page.get_by_label("Decimal mark").select_option(".")
        page.get_by_label("Date order").select_option("dmy")
        expect(page.locator("#upload")).to_contain_text("1 row scored")


def test_the_page_follows_a_server_that_changes_stops_and_restarts(page, folder, tmp_path):
    shutil.copy(DEMO, tmp_path / "m.onnx")
    options = tmp_path, "--default-model", "m", "--allow-breaking-reload"
    count = page.locator("#latency dd")
    with Server(*options) as server:
        page.goto(server.url)
        expect(page.locator("#source")).to_contain_text(Predictor(DEMO).version)
        for _ in range(7):
            server.post("/predict", json={})
        expect(count.nth(1)).to_have_text("7", timeout=15_000)
        for name in ("m", "added"):
            shutil.copy(folder / "values.onnx", tmp_path / f"{name}.onnx")
        version = Predictor(folder / "values.onnx").version
        expect(page.locator("#source")).to_have_text(
            f"amount, by m, version {version}", timeout=15_000
        )
        expect(page.locator("#model option")).to_have_count(2, timeout=15_000)
        expect(page.get_by_label("colour")).to_be_visible()
        expect(page.locator("#answer")).to_have_text(re.compile(r"about [\d,]{11,13}$"))
        expect(page.locator("#detail")).to_contain_text("For 90% of rows")
    choose_file(page, "t.csv", planted(3).rename(columns={"x": COLUMN}).to_csv(index=False))
    expect(page.locator("#upload")).to_contain_text("cannot be reached")
    with Server(*options, port=server.port):
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#upload")).to_contain_text("3 rows scored")
        expect(count.nth(0)).to_have_text("1")
        expect(count.nth(1)).to_have_text("0")


def test_on_a_phone_the_answer_comes_into_view_and_is_the_class_explained(page, site):
    page.set_viewport_size({"width": 360, "height": 500})
    page.goto(site.url)
    page.get_by_label("Model").select_option("marked")
    for value, label in (("-3", "down"), ("3", LABEL)):
        page.get_by_label(COLUMN).fill(value)
        page.keyboard.press("Enter")
        expect(page.locator("#answer")).to_have_text(label)
        expect(page.locator("#answer")).to_be_in_viewport()
        expect(page.locator("#why")).to_contain_text(f"the chance of “{label}”")
        expect(page.locator("#contributions > span").nth(1)).to_contain_text("+")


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
    assert len(widths) > 10
    assert min(widths) > 100
    page.set_viewport_size({"width": 360, "height": 700})
    scales = page.evaluate("[...document.images].map((image) => image.width / image.naturalWidth)")
    assert min(scales) > 0.8
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for text in (COLUMN, "correlation of radius with importance", "baseline"):
        expect(page.locator("main")).to_contain_text(text)


def test_the_page_and_the_report_work_in_firefox_too(site, folder):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    service = webdriver.FirefoxService(shutil.which("geckodriver"))
    with webdriver.Firefox(options, service) as browser:

        def find(selector):
            return browser.find_element("css selector", selector)

        browser.get(site.url)
        eventually(lambda: "the chance of" in find("#why").text)
        for i, value in ((1, "50"), (2, "15"), (3, "220"), (4, "5200")):
            find(f"#field-{i}").clear()
            find(f"#field-{i}").send_keys(value)
        find("#row button").click()
        eventually(lambda: find("#answer").text == "Gentoo")
        find("#file").send_keys(str(PENGUINS))
        eventually(lambda: "344 rows scored" in find("#upload").text)
        eventually(lambda: "ms" in find("#latency").text)

        browser.get((folder / "values.html").as_uri())
        widths = browser.execute_script("return [...document.images].map((i) => i.naturalWidth)")
        assert min(widths) > 100
