"""The web page in Debian's Chromium, held to the native command."""

import gzip
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import onnx
import pytest
from on_disk import (  # noqa: F401
    BROKEN,
    CASES,
    PROGRAM,
    broken_model,
    field,
    header,
    heavy_model,
    in_tmp_path,
    refusal,
    run,
)
from porting.browser import PATIENCE, Browser, serving
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select
from text_models import model_of

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "examples/ceil_mode.onnx"
MARKUP = "<img src=x onerror=\"document.title='broken'\"><b>`id`</b>&amp;"
EXPORTS = [
    "exporters/dynamo2.10-avg-cip1-drop-opset18-dynamic",
    "exporters/torch1.13-max-drop-opset13",
    "networks/video3d-legacy-static",
    "quantized/maxdrop-qdq",
]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Below the server's root, as on most static hosts."""
    folder = tmp_path_factory.mktemp("host") / "poolfix"
    subprocess.run([ROOT / "scripts/page", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def server(site):
    with serving(site.parent) as started:
        yield started


@pytest.fixture(scope="session")
def chromium(server):
    with Browser(f"{server.url}poolfix/") as browser:
        yield browser


@pytest.fixture
def page(chromium, tmp_path):
    downloads = str(tmp_path / "downloads")
    chromium.open()
    chromium.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=downloads)
    yield chromium
    assert [entry["message"] for entry in chromium.driver.get_log("browser")] == []


def text_of(page, selector):
    return page.wait_for(selector).get_attribute("textContent")


def press(page, *keys):
    ActionChains(page.driver).send_keys(*keys).perform()


def drop(page, *paths):
    page.evaluate("delete document.getElementById('model').dataset.state")
    page.drop(*map(Path, paths))
    return page.settle()


def verdicts(page, column):
    chips = page.evaluate(
        f"[...document.querySelectorAll('.{column} .chip')].map(c => ({{...c.dataset}}))"
    )
    return {target: chip["verdict"] for chip in chips for target in chip["targets"].split(",")}


def report_of(*arguments):
    return json.loads(run(*arguments, "--format=json", expect=None).stdout)["files"][0]


def native_verdicts(*arguments):
    return {each["target"]: each["verdict"] for each in report_of(*arguments)["verdicts"]}


def downloaded():
    deadline = time.monotonic() + PATIENCE
    while not (files := [f for f in Path().glob("downloads/*") if f.suffix in (".onnx", ".gz")]):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    contents = files[0].read_bytes()
    files[0].unlink()
    return contents


def run_shown_command(page, folder="."):
    """In a shell. Returns the one file that it writes."""
    before = set(Path(folder).iterdir())
    script = f'poolfix() {{ "$0" "$@"; }}\n{text_of(page, "#command code")}'
    assert subprocess.run(["sh", "-c", script, PROGRAM], cwd=folder).returncode in (0, 1)
    (written,) = set(Path(folder).iterdir()) - before
    contents = written.read_bytes()
    written.unlink()
    return contents


def assert_same_download(page, folder="."):
    page.wait_for("#download:enabled").click()
    contents = downloaded()
    assert contents == run_shown_command(page, folder)
    return contents


def test_the_download_is_small(site):
    assert sum(len(gzip.compress(file.read_bytes(), 6)) for file in site.iterdir()) < 1_500_000


@pytest.mark.parametrize("case", EXPORTS)
def test_an_export_gets_the_commands_verdicts_and_bytes(page, case):
    shutil.copy(CASES / case / "model.onnx", ".")
    assert drop(page, "model.onnx") == "result"
    expected = {}
    for runtime in json.loads(run("targets", "--format=json").stdout)["runtimes"]:
        expected |= native_verdicts("check", "model.onnx", "--target", runtime["name"])
    assert verdicts(page, "before") == expected
    assert "fails" in expected.values()
    assert verdicts(page, "after") == native_verdicts("fix", "model.onnx", "--dry-run")
    assert assert_same_download(page) != Path("model.onnx").read_bytes()


def test_chosen_targets_change_the_file_and_the_command(page):
    shutil.copy(SAMPLE, ".")
    drop(page, SAMPLE.name)
    by_default = assert_same_download(page)
    for box in page.all("#verdicts input:checked"):
        box.click()
    page.settle()
    assert not page.all("#download:enabled, #command code")
    for name in ("onnxruntime", "ncnn"):
        page.wait_for(f"input[value={name}]").click()
    Select(page.wait_for("[data-runtime=onnxruntime] select")).select_by_visible_text("1.15")
    page.wait_for("#guess").click()
    page.settle()
    flags = ["--target", "onnxruntime@1.15,ncnn", "--guess"]
    assert text_of(page, "#command code").split()[-3:] == flags
    assert verdicts(page, "after") == native_verdicts("fix", SAMPLE.name, "--dry-run", *flags)
    assert assert_same_download(page) != by_default


def test_old_releases_that_refuse_a_model_can_be_insisted_on(page):
    onnx.save(model_of("21 (float[2,3] x) => (y) { y = Relu (x) }"), "new.onnx")
    drop(page, "new.onnx")
    assert text_of(page, "#headline") == "No errors, but some releases refuse the model"
    assert verdicts(page, "after")["onnxruntime@1.15"] == "fails"
    page.wait_for("#insist").click()
    page.settle()
    assert verdicts(page, "after")["onnxruntime@1.15"] == "fixed"
    assert_same_download(page)


def test_a_finding_has_its_node_cause_cure_and_windows(page):
    page.wait_for("#sample").click()
    page.settle()
    page.wait_for(".finding:first-child .windows")
    shown = " ".join(text_of(page, ".finding").split())
    finding = report_of("fix", SAMPLE, "--dry-run")["findings"][0]
    guide = run("explain", finding["code"]).stdout.decode()
    cause, cure = re.findall(r"(?:Cause|Cure): (.*?)\n\n", guide.replace("`", ""), re.DOTALL)
    for part in (finding["node"], finding["deviations"][0]["sentence"], cause, cure):
        assert " ".join(part.split()) in shown
    assert re.search(r"window 7 ?o \+ extra", shown)


@pytest.mark.parametrize("name", [f"{MARKUP}.onnx".replace("/", ""), "-o $(touch x) 一.onnx", "-"])
def test_markup_in_names_stays_text(page, name):
    model = broken_model()
    for node in model.graph.node:
        node.name = f"--{node.op_type}{MARKUP}"
    Path(name).write_bytes(model.SerializeToString())
    assert drop(page, name) == "result"
    page.wait_for(".windows")
    assert text_of(page, "#file-name") == name
    assert text_of(page, ".finding .node").endswith(MARKUP)
    assert not page.all("main img") and page.driver.title != "broken"
    assert_same_download(page)


def test_gzip_comes_back_as_gzip(page):
    Path("model.onnx.gz").write_bytes(gzip.compress(heavy_model(3).SerializeToString()))
    drop(page, "model.onnx.gz")
    assert gzip.decompress(assert_same_download(page))


def save_with_data(folder, location):
    (Path(folder) / location).parent.mkdir(parents=True)
    options = {"save_as_external_data": True, "location": location, "size_threshold": 0}
    onnx.save(heavy_model(3), f"{folder}/model.onnx", **options)


def test_external_data_can_follow_its_model(page):
    save_with_data("net", "weights.bin")
    drop(page, "net/model.onnx")
    assert "data file is missing" in text_of(page, "#remark")
    drop(page, "net/weights.bin")
    assert "missing" not in text_of(page, "#findings")
    assert len(assert_same_download(page, "net")) < 1 << 20
    # OpenCV cannot read external data, so the weights move into a model that is made for it.
    page.wait_for("input[value=tvm]").click()
    page.settle()
    assert len(assert_same_download(page, "net")) > 1 << 20


def test_a_folder_brings_data_from_its_subfolders(page):
    save_with_data("net", "data/weights.bin")
    assert drop(page, "net") == "result"
    assert "missing" not in text_of(page, "#findings")
    assert_same_download(page, "net")


@pytest.mark.parametrize(
    "contents",
    [
        b"",
        b"<html><b>hello</b></html>",
        b"PK\3\4" + bytes(99),
        BROKEN[:700],
        gzip.compress(BROKEN)[:99],
    ],
    ids=["empty", "html", "zip", "cut", "cut-gzip"],
)
def test_a_file_that_is_no_model_gets_the_commands_message(page, contents):
    Path("<i>.onnx").write_bytes(contents)
    assert drop(page, "<i>.onnx") == "failure"
    assert text_of(page, "#failure .message") == refusal("check", "<i>.onnx").strip()
    assert drop(page, SAMPLE) == "result"


def test_two_models_are_refused(page):
    assert drop(page, SAMPLE, CASES / "files/plain.onnx") == "failure"
    assert "one at a time" in text_of(page, "#failure")


def test_a_file_past_the_limit_is_refused_with_the_command(page):
    with open("big one.onnx", "wb") as file:
        file.truncate(10**9 + 1)
    assert text_of(page, "#size-limit") == "1 GB"
    assert drop(page, "big one.onnx") == "failure"
    assert text_of(page, "#failure code") == "poolfix check 'big one.onnx'"


def test_gzip_that_expands_past_the_limit_is_refused_too(page):
    start, zeros = gzip.compress(BROKEN + header(1000, 1200 << 20)), gzip.compress(bytes(1 << 20))
    Path("big.onnx.gz").write_bytes(start + zeros * 1200)
    assert drop(page, "big.onnx.gz") == "failure"
    assert text_of(page, "#failure code") == "poolfix check big.onnx.gz"


def test_a_failed_allocation_unwinds_to_the_commands_message(chromium):
    nodes = field(1, field(2, b"y") + field(4, b"Relu")) * 500_000
    Path("many.onnx").write_bytes(BROKEN + field(7, nodes))
    with Browser(chromium.url, "--js-flags=--wasm-max-mem-pages=512") as small:
        small.open()
        assert drop(small, "many.onnx") == "failure"
        assert text_of(small, "#failure .message") == "poolfix: many.onnx: out of memory"
        assert drop(small, SAMPLE) == "result"


def test_nothing_is_sent_and_no_other_origin_is_reached(page, server, site, tmp_path):
    server.requests.clear()
    page.open()
    drop(page, SAMPLE)
    own = {f"GET /poolfix/{name} HTTP/1.1" for name in ["", *(f.name for f in site.iterdir())]}
    assert server.requests and set(server.requests) <= own

    # A copy of the page whose scripts try it, in the document and in the worker.
    with serving(tmp_path) as other, serving(shutil.copytree(site, tmp_path / "leaky")) as leaky:
        for name in ("main.js", "worker.js"):
            with open(tmp_path / "leaky" / name, "a") as script:
                script.write(f"fetch('{other.url}{name}').catch(() => {{}});")
        page.driver.get(leaky.url)
        assert drop(page, SAMPLE) == "result"
        assert other.requests == []
        assert "Content Security Policy" in str(page.driver.get_log("browser"))
        page.driver.get("about:blank")
        page.driver.get_log("browser")


def tab_to(page, selector):
    for _ in range(60):
        if page.evaluate("document.activeElement.matches(arguments[0])", selector):
            return
        press(page, Keys.TAB)
    pytest.fail(f"Tab does not reach {selector}")


def test_the_keyboard_is_enough(page):
    shutil.copy(SAMPLE, ".")
    page.devtools(
        "Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"]
    )
    tab_to(page, "#sample")
    press(page, Keys.ENTER)
    page.settle()
    tab_to(page, "#download")
    press(page, Keys.ENTER)
    assert downloaded() == run_shown_command(page)
    tab_to(page, "#command button")
    press(page, Keys.ENTER)
    assert page.evaluate("navigator.clipboard.readText()") == text_of(page, "#command code")

    page.open("#operators")
    page.wait_for("#support td")
    tab_to(page, "#search")
    press(page, "antialias resize")
    tab_to(page, "#support a")
    press(page, Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    assert text_of(page, "#cell[open] h2") == "Resize on openvino"
    press(page, Keys.ESCAPE)
    assert page.evaluate("document.activeElement.hash") == "#operators/Resize/openvino"


def test_the_picker_takes_a_model(page):
    page.wait_for("#picker").send_keys(str(SAMPLE))
    assert page.settle() == "result"


def test_the_table_has_the_librarys_cells_with_a_link_each(page):
    table = json.loads(run("explain", "operators", "--format=json").stdout)
    page.open("#operators")
    page.wait_for("#support td")
    shown = page.evaluate("[...document.querySelectorAll('td a')].map(a => [a.hash, a.title])")
    assert shown == [
        [
            f"#operators/{operator['name']}/{runtime['name']}",
            f"{operator['name']} on {runtime['name']}: "
            f"{table['statuses'][cell['releases'][-1]]} ({runtime['evidence']})",
        ]
        for operator in table["operators"]
        for runtime, cell in zip(table["runtimes"], operator["runtimes"], strict=True)
    ]
    looks = {
        (
            cell.value_of_css_property("background-image") == "none",
            cell.value_of_css_property("border-top-style"),
        )
        for cell in (page.wait_for(f"td .{kind}") for kind in ("measured", "simulated", "inferred"))
    }
    assert len(looks) == 3


def test_the_link_of_a_release_shows_what_explain_says(page):
    page.open("#operators")
    page.wait_for("#support td")
    Select(page.wait_for("#columns")).select_by_visible_text("opencv by release")
    page.open(page.wait_for("a[href='#operators/Resize/opencv@4.8']").get_dom_attribute("href"))
    shown = text_of(page, "#cell[open]")
    told = json.loads(run("explain", "Resize", "--target=opencv@4.8", "--format=json").stdout)
    faults = told["operators"][0]["runtimes"][0]["faults"]
    assert len(page.all(".fault")) == len(faults) > 0
    assert all(
        part in shown for f in faults for part in (f["says"], f["example"], f["fix"]) if part
    )

    page.open("#operators/<b>/<img src=x>")
    assert text_of(page, "#cell[open] .message").startswith("poolfix: ")
    assert not page.all("main img")


@pytest.mark.parametrize("fragment", ["", "#operators", "#operators/MaxPool"])
def test_a_narrow_dark_screen_needs_no_scrolling_sideways(page, fragment):
    page.open(fragment, width=340, dark=True)
    if not fragment:
        drop(page, SAMPLE)
    page.wait_for(".windows, .fault" if fragment != "#operators" else "#support td")
    frames = "[...document.querySelectorAll('html, .targets, #cell-body')]"
    assert page.evaluate(f"{frames}.filter(e => e.scrollWidth > e.clientWidth).length") == 0
    background = page.wait_for("body").value_of_css_property("background-color")
    assert max(map(int, re.findall(r"\d+", background)[:3])) < 64
