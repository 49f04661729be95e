"""What a release wrote is still understood and written, and what it reported is still reported."""

import fnmatch
import functools
import json
import re
from pathlib import Path

import onnx
import pytest
import tomllib
from on_disk import in_tmp_path, run  # noqa: F401
from released import FOLDER, INPUT, OUTPUT, read_archive

CASES = read_archive(FOLDER / "0.1.0.tar.xz")
CORRECTIONS = tomllib.loads((FOLDER / "corrections.toml").read_text()).get("correction", [])
FILES = [
    case.json(stem)["files"][0] for case in CASES for stem in ("check", case.json("run")["command"])
]
CODES = {finding["code"] for file in FILES for finding in file["findings"]}
PROSE = (".message", ".hint", ".detail")
FORMS = "floor sized ceil renumbered counted pad-floor edge pad-end pad requantized shifted plane"
FORMS += " global regular tiled reduced ranked"


def records(case):
    """The name of each node that has a record, and the record's keys and values."""
    for node in onnx.load_from_string(case.files.get(OUTPUT, b"")).graph.node:
        for line in re.findall(r"^poolfix/1 (.*)", node.doc_string, re.MULTILINE):
            yield node.name, dict(pair.split("=") for pair in line.split())


def each(wanted):
    return pytest.mark.parametrize("case", [*filter(wanted, CASES)], ids=lambda case: case.name)


def unpack(case):
    for name in (INPUT, OUTPUT):
        if name in case.files:
            Path(name).write_bytes(case.files[name])


def ends_of(target):
    return [tuple(map(int, end.split("."))) for end in re.findall(r"\d+\.\d+", target)]


VERSIONS = {
    (target.split("@")[0], end)
    for file in FILES
    for target in file["targets"]
    for end in ends_of(target)
}


@functools.cache
def versions_of(target):
    ends = ends_of(target)
    return {
        (runtime, version)
        for runtime, version in VERSIONS
        if runtime == target.split("@")[0]
        and (not ends or ends[0] <= version and (version <= ends[-1] or target.endswith("+")))
    }


def versions_in(targets):
    """The released versions that the targets cover, however they are grouped."""
    return set().union(*map(versions_of, targets))


RETIRED = versions_in(["opencv@4.7", "openvino@2023.1-2024.2"])  # they have left the default set


def drop_additions(report, released):
    """Leaves out the notes and warnings of a kind that the release did not have, which are those
    with a new code or about another node, and the deviations of new runtimes."""
    for file, old in zip(report["files"], released["files"], strict=True):
        nodes = {finding["node"] for finding in old["findings"]} | {None}
        for finding in list(file["findings"]):
            deviations = finding["deviations"]
            deviations[:] = [one for one in deviations if versions_in(one["targets"])]
            is_of_another = finding["code"] == "refused" and finding["node"] not in nodes
            if (finding["code"] not in CODES or is_of_another) and finding["level"] != "error":
                file["findings"].remove(finding)
                report["summary"]["fixed" if finding["fixed"] else finding["level"] + "s"] -= 1


def expect_errors(released):
    """The release had only a note for a wrong result that stays on a default target."""
    for finding in released["files"][0]["findings"]:
        outcomes = {deviation["outcome"] for deviation in finding["deviations"]}
        is_silent = outcomes - {"refused"} and finding["code"] != "other-runtimes"
        if finding["level"] == "note" and is_silent:
            finding["level"] = "error"
            released["summary"]["notes"] -= 1
            released["summary"]["errors"] += 1


def differences(old, new, path):
    """Each released field that is gone or has another value, as (path, old, new)."""
    if path.endswith(".hint") and old is None:
        return
    if path.endswith(".targets"):
        may_go = RETIRED if path.endswith(".files.targets") else set()
        if not versions_in(old) - may_go <= versions_in(new) <= versions_in(old):
            yield path, old, new
    elif path.endswith(PROSE) and isinstance(old, str) and isinstance(new, str) and new != "absent":
        return
    elif isinstance(old, dict):
        for key in old.keys() - {"poolfix_version"}:
            yield from differences(old[key], new.get(key, "absent"), f"{path}.{key}")
    elif isinstance(old, list) and len(old) == len(new):
        for before, after in zip(old, new, strict=True):
            yield from differences(before, after, path)
    elif old != new:
        yield path, old, new


def report_differences(case, stem, status, done):
    old, new = case.json(stem), json.loads(done.stdout)
    drop_additions(new, old)
    expect_errors(old)
    status = status or int(old["summary"]["errors"] > 0)
    return [*differences(old, new, stem), *differences(status, done.returncode, f"{stem}.status")]


def assert_corrected(case, found):
    excused = [
        pattern
        for correction in CORRECTIONS
        if any(fnmatch.fnmatchcase(case.name, name) for name in correction["cases"])
        for pattern in correction["differs"]
    ]
    unexplained = [
        f"{path}: {old} became {new}"
        for path, old, new in found
        if not any(fnmatch.fnmatchcase(path, pattern) for pattern in excused)
    ]
    if unexplained:
        pytest.fail("\n".join(unexplained), pytrace=False)


def test_the_archive_has_every_form_and_variant():
    stored = [record for case in CASES for _, record in records(case)]
    assert {record["form"] for record in stored} == set(FORMS.split())
    assert {key for record in stored for key in record} >= {"apart", "computed", "dequantized"}
    traits = {trait for case in CASES for trait in case.json("run").get("traits", [])}
    assert traits >= {"qdq", "qoperator", "float16", "indices", "unbatched"}


def test_every_correction_has_a_reason_and_a_case():
    names = [case.name for case in CASES]
    for correction in CORRECTIONS:
        assert correction["reason"]
        assert all(fnmatch.filter(names, pattern) for pattern in correction["cases"])


@each(lambda case: True)
def test_same_bytes_and_reports(case):
    stored = case.json("run")
    command = stored["command"]
    Path(INPUT).write_bytes(case.files[INPUT])
    done = run(command, INPUT, "-o", OUTPUT, "--format=json", *stored["options"], expect=None)
    checked = run("check", INPUT, "--format=json", *stored["check_options"], expect=None)
    found = report_differences(case, command, stored["status"], done)
    found += report_differences(case, "check", stored["check_status"], checked)
    if (Path(OUTPUT).read_bytes() if Path(OUTPUT).exists() else None) != case.files.get(OUTPUT):
        found.append(("bytes", "the released model", "another"))
    assert_corrected(case, found)


@each(lambda case: any(records(case)))
def test_records_are_trusted(case):
    unpack(case)
    named = re.findall(r"wrote it in the form '(.*)'", run("explain", OUTPUT).stdout.decode())
    assert named == [record["form"] for _, record in records(case)]

    stored = case.json("run")
    options = stored["options"] if stored["command"] == "fix" else []
    done = run("fix", OUTPUT, "-o", "again.onnx", "--format=json", *options, expect=None)
    pools = case.json(stored["command"])["summary"]["pools"]
    found = [*differences(pools, json.loads(done.stdout)["summary"]["pools"], "again.pools")]
    if Path("again.onnx").read_bytes() != case.files[OUTPUT]:
        found.append(("again.bytes", "the released model", "another"))
    assert_corrected(case, found)


@each(lambda case: case.json("run").get("verified"))
def test_verify_still_accepts(case):
    unpack(case)
    done = run("verify", INPUT, OUTPUT, expect=None)
    assert_corrected(case, [("verify", "accepted", done.stdout.decode())] * done.returncode)


@each(lambda case: "resized.npz" in case.files)
def test_stored_output_reshapes_like_its_original(case):
    unpack(case)
    shape = case.json("run")["resized"]
    done = run("reshape", OUTPUT, "-o", "-", "--input-shape", shape, "--target=onnxruntime@1.16+")
    assert case.is_right_resized(done.stdout)
