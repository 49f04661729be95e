"""Usage, exit codes, and the agreement of --help, the man page and the completions."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from on_disk import (
    BROKEN,
    in_tmp_path,  # noqa: F401
    put,
    refusal,
    run,
    sound_model,
    terminal_output,
    tree,
)

ROOT = Path(__file__).parents[2]
COMMANDS = ["fix", "check", "reshape", "verify", "explain", "targets", "probe", "learn", "compare"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "Usage:"),
        ("mend m.onnx", "'mend' is not a command"),
        ("m.onnx", "poolfix check m.onnx"),
        ("fix m.onnx", "exactly one of"),
        ("fix m.onnx -o a --in-place", "exactly one of"),
        ("fix m.onnx -o a -o b", "given twice"),
        ("fix m.onnx m.onnx -o a", "-o takes one model"),
        ("fix . -o a", "use --out-dir"),
        ("fix m.onnx -o .", "use --out-dir"),
        ("fix m.onnx --out-dir m.onnx", "not a folder"),
        ("fix - --in-place", "has no name"),
        ("fix m.onnx -o", "--output needs a value"),
        ("fix m.onnx --out-dir=", "--out-dir needs a value"),
        ("fix m.onnx --dry-run=yes", "takes no value"),
        ("fix m.onnx -o a --strategy best", "auto|pad|opset19, not 'best'"),
        ("fix m.onnx -o a --opset 18", "from 19 to 22"),
        ("fix m.onnx -o a --target onxruntime", "onnxruntime"),
        ("fix --dry-run", "usage: poolfix fix"),
        ("check m.onnx -j 0", "positive number"),
        ("check m.onnx -j2x", "positive number"),
        ("check m.onnx --wat", "unknown option '--wat'"),
        ("check m.onnx -x", "unknown option '-x'"),
        ("check m.onnx -o a", "check does not take --output"),
        ("check - --files-from -", "only once"),
        ("check --files-from absent", "absent: cannot read the list"),
        ("reshape m.onnx -o a", "needs --input-shape"),
        ("verify m.onnx", "usage: poolfix verify"),
        ("explain absent.onnx", "absent.onnx: cannot open"),
        ("targets m.onnx", "usage: poolfix targets"),
        ("probe", "usage: poolfix probe"),
        ("probe m.onnx", "not a folder"),
        ("learn .", "usage: poolfix learn"),
        ("learn . -o -", "need paths"),
        ("learn . -o a", "not a kit"),
        ("learn absent -o a", "absent: cannot read the kit"),
        ("learn . -o a --tolerance 1%", "positive number"),
        ("learn . -o a --tolerance 2", "between 0 and 0.5"),
        ("--color=never compare m.onnx", "compare must come before"),
    ],
)
def test_bad_usage(line, cause):
    path = put("m.onnx")
    assert cause in refusal(*line.split(), input=b"")
    assert tree() == ["m.onnx"]
    assert path.read_bytes() == BROKEN


def test_options_stand_anywhere():
    put("-m.onnx")
    strict = os.environ | {"POSIXLY_CORRECT": "1"}
    run("fix", "./-m.onnx", "-o", "a.onnx", env=strict)
    run("-qob.onnx", "fix", "--", "-m.onnx")
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()


def test_fail_on():
    model = sound_model()
    weights = model.graph.initializer[0]
    weights.data_location = weights.EXTERNAL
    weights.external_data.add(key="location", value="absent.bin")
    run("check", put("noted.onnx", model))
    run("check", "noted.onnx", "--fail-on", "note", expect=1)
    run("check", put("sound.onnx", sound_model()), "--fail-on", "note")


def test_colour():
    line = ["fix", put("m.onnx"), "--dry-run"]
    assert b"\x1b[" not in run(*line).stdout
    assert b"\x1b[" in run("--color", *line).stdout
    assert b"\x1b[" in terminal_output(*line)
    assert b"\x1b[" not in terminal_output(*line, "--color", "never")
    assert b"\x1b[" not in terminal_output(*line, NO_COLOR="1")
    assert b"\x1b[" in terminal_output(*line, "--color=always", NO_COLOR="1")


def test_version():
    version = re.search(r" version: '(.*)'", (ROOT / "meson.build").read_text()).group(1)
    assert run("--version").stdout.decode() == f"poolfix {version}\n"


def help_text(*command):
    return run(*command, "--help").stdout.decode()


def options_in(text):
    """Each flag's letter, name and choices."""
    return set(re.findall(r"^ *(?:(-\w), )?(--[\w-]+)(?: (\w+\|\S+))?", text, re.M))


def test_the_man_page_agrees_with_help():
    page = (ROOT / "man" / "poolfix.1.scd").read_text()
    subprocess.run(["scdoc"], input=page, text=True, check=True, capture_output=True)
    headings = "\n".join(re.findall(r"^\*-.*(?=\n\t)", page, re.M)).replace("*", "")
    assert options_in(headings) == options_in(help_text())
    assert re.findall(r"^\*([a-z]+)\*$", page, re.M) == COMMANDS
    assert re.findall(r"^  ([a-z]+)  +[A-Z]", help_text(), re.M) == COMMANDS


def shell_output(*command):
    environment = os.environ | {"HOME": os.getcwd()}
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


def bash_offers(*words):
    script = (
        'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _poolfix; echo "${COMPREPLY[@]}"'
    )
    return shell_output(
        "bash", "-c", script, ROOT / "completions/poolfix.bash", "poolfix", *words
    ).split()


def fish_offers(*words):
    script = "source $argv[1]; complete --do-complete $argv[2]"
    line = " ".join(["poolfix", *words])
    offers = shell_output(
        "fish", "--no-config", "-c", script, ROOT / "completions/poolfix.fish", line
    )
    return [offer.split("\t")[0] for offer in offers.splitlines()]


def zsh_offers(*words):
    """zsh completes only at a prompt, so this reads what the script hands to _arguments."""
    script = """
        _arguments() { print -l -- "$@" }
        _describe() { print -l -- ${(P)2} }
        words=("$@"); CURRENT=$#; source $0
    """
    specs = shell_output("zsh", "-fc", script, ROOT / "completions/poolfix.zsh", "poolfix", *words)
    if len(words) == 1:
        return re.findall(r"^([a-z]+):", specs, re.M)
    if len(words) == 2:
        return re.findall(r"^\*?(--[a-z-]+)", specs, re.M)
    return re.search(rf"^{words[1]}=.*\((.*)\)$", specs, re.M).group(1).split()


@pytest.mark.parametrize("offers", [bash_offers, fish_offers, zsh_offers])
def test_completions_agree_with_help(offers):
    assert set(offers("")) == set(COMMANDS)
    choices = {}
    # Python reads the options of compare, and the program's help does not have them.
    python_source = (ROOT / "python/poolfix/__main__.py").read_text()
    python_source = python_source.split("def _compare_parser")[1].split("\ndef ")[0]
    in_python = {"--help", *re.findall(r'"(--[a-z-]+)"', python_source)} - {"--color"}
    assert set(offers("compare", "--")) == in_python
    for command in COMMANDS[:-1]:
        options = options_in(help_text(command))
        assert set(offers(command, "--")) == {name for _, name, _ in options}
        choices |= {name: (command, values) for _, name, values in options if values}
    assert len(choices) == 5
    for name, (command, values) in choices.items():
        assert set(offers(command, name, "")) == set(values.split("|"))
