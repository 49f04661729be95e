"""--rules, and chains of mends. The oracle is the original model on ONNX Runtime."""

import json
import re
from pathlib import Path

import on_disk
import onnx
import pytest
from conformance.cases import Case
from conformance.runtimes import Runtime
from opset_cases import Old
from support import as_bytes, assert_right, check, operators
from test_opset import fix
from test_opset_lowering import assert_same_outputs, newest

HEAD = "format poolfix-rule/1\n"
PLAIN = "(float[2,8] x) => (float[2,8] y)"


def mend(match, write, says="something else", opset=13, example=None, when=None):
    guard = f"when {when}\n" if when else ""
    example = example or f"{PLAIN} {{ {match} }}"
    return f"{HEAD}says {says}\nmatch {match}\n{guard}write {write}\nexample {opset} {example}\n"


# Right to within 4e-4.
ERF = mend(
    "y = Erf (x)",
    """a = Constant <value_float = 1.1283792> ()
    b = Constant <value_float = 0.1009064> ()
    square = Mul (x, x)
    cubic = Mul (square, b)
    slope = Add (cubic, a)
    scaled = Mul (x, slope)
    y = Tanh (scaled)""",
    "Tanh and arithmetic",
)
ABS = mend("y = Abs (x)", "n = Neg (x) y = Max (x, n)", "Neg and Max")
COSH = "e = Exp (x) s = Sinh (x) y = Sub (e, s)"
# No built-in mend is meant for Atan.
ATAN = (
    "one = Constant <value_float = 1.0> () s = Mul (x, x) t = Add (s, one) r = Sqrt (t) "
    "q = Div (x, r) y = Asin (q)"
)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return f"--rules={name}"


def device(*lacking, name="board", **operators):
    operators |= {op: [{"is": "refused"}] for op in lacking}
    fields = {"format": "poolfix-target/1", "name": name, "unlisted": "right"}
    Path(f"{name}.json").write_text(json.dumps(fields | {"operators": operators}))
    return f"--target={name}.json"


def model_of(body, opset=13, ends=PLAIN):
    return newest(Old(opset, f"{ends} {{ {body} }}"))


def fixed(model, *options, expect=0):
    """The new model, which `verify` accepts, and the findings above a note."""
    data, findings = fix(model, *options, expect=expect)
    Path("fixed.onnx").write_bytes(data)
    on_disk.run("verify", "-", "fixed.onnx", *options, input=as_bytes(model), expect=0)
    result = onnx.load_from_string(data)
    onnx.checker.check_model(result, full_check=True)
    return result, [each for each in findings if each["level"] != "note" or each["fixed"]]


def mistake(*options):
    done = on_disk.run("check", "-", *options, input=as_bytes(model_of("y = Abs (x)")), expect=2)
    return done.stderr.decode()


def test_a_users_mend_is_applied_and_reported_as_theirs():
    model = model_of("y = Abs (x)")
    result, (finding,) = fixed(model, device("Abs"), save("abs.mend", ABS))
    assert operators(result) == ["Neg", "Max"]
    assert finding["fix"] == "Neg and Max"
    assert finding["proof"] == "by the user's mend 'abs', run on its examples, not proved"
    assert_same_outputs(result, model)


def test_a_mend_that_cannot_be_run_says_so():
    square = "(float[3,3] x) => (float y) { y = Det (x) }"
    rule = mend("y = Det (x)", "t = Transpose (x) y = Det (t)", example=square)
    board = device(Det=[{"when": {"after": "input"}, "is": "refused"}])
    model = newest(Old(13, square))
    result, (finding,) = fixed(model, board, save("turned.mend", rule))
    assert finding["proof"].endswith("checked for types and shapes alone")
    assert_same_outputs(result, model)


def test_a_users_mend_serves_a_lower_opset():
    rule = mend(
        "y = BitwiseAnd (x, x)",
        "y = Identity (x)",
        opset=18,
        example="(int32[8] x) => (int32[8] y) { y = BitwiseAnd (x, x) }",
    )
    model = model_of("y = BitwiseAnd (x, x)", 18, "(int64[8] x) => (int64[8] y)")
    result, findings = fixed(model, "--max-opset=13", save("same.mend", rule))
    assert any("user's mend 'same'" in str(each["proof"]) for each in findings)
    assert_same_outputs(result, model)


def test_attributes_and_inputs_are_written_for_the_opset():
    rule = mend(
        "y = ReduceL1 <axes = @axes, keepdims = @keep> (x)",
        "a = Abs (x) y = ReduceSum <axes = @axes, keepdims = @keep> (a)",
        example="(float[2,8] x) => (float[2,1] y) { y = ReduceL1 <axes = [1]> (x) }",
    )
    ends = "(float16[2,8] x) => (float16[8] y)"
    for model in (
        model_of("y = ReduceL1 <axes = [0], keepdims = 0> (x)", 11, ends),
        model_of("y = ReduceL1 <axes = [0], keepdims = 0> (x)", 13, ends),
        model_of("y = ReduceL1 <keepdims = 0> (x, a)", 18, f"{ends} <int64[1] a = {{0}}>"),
    ):
        result, _ = fixed(model, device("ReduceL1"), save("l1.mend", rule))
        assert operators(result) == ["Abs", "ReduceSum"]
        assert_same_outputs(result, model)


# ---- Chains


def test_a_first_step_that_gains_nothing_leads_on():
    model = model_of("y = Gelu (x)", 20, PLAIN.replace("float", "double"))
    _, (finding,) = fixed(model, device("Gelu", "Erf"), expect=1)
    assert finding["hint"].startswith("the mend 'gelu' is no better there, because of its Erf")
    result, (finding,) = fixed(model, device("Gelu", "Erf"), save("erf.mend", ERF))
    assert not {"Gelu", "Erf"} & set(operators(result))
    assert finding["fix"] == "Erf or Tanh, and arithmetic; its Erf as Tanh and arithmetic"
    assert "user's mend 'erf'" in finding["proof"]


def test_built_in_mends_chain():
    model = model_of("y = Mish (x)", 18)
    lacking = {"Mish", "Softplus", "Sigmoid", "Exp"}
    result, (finding,) = fixed(model, device(*lacking))
    assert finding["fix"].count("; its ") == 2
    assert not lacking & set(operators(result))
    assert_same_outputs(result, model)


def test_the_cheapest_cure_wins():
    root = "one = Constant <value_int = 1> () s = Sinh (x) q = Mul (s, s) t = Add (q, one)"
    save("rules/a.mend", mend("y = Cosh (x)", f"{root} y = Sqrt (t)"))
    save("rules/deeper/b.mend", mend("y = Cosh (x)", COSH))
    model = model_of("y = Cosh (x)")
    assert operators(fixed(model, device("Cosh"), "--rules=rules")[0]) == ["Exp", "Sinh", "Sub"]
    assert operators(fixed(model, device("Cosh", "Exp", "Pow"), "--rules=rules/")[0])[-1] == "Sqrt"


def test_mends_that_loop_are_stopped():
    twice = "n = Neg (x) a = Atan (n) m = Neg (a) b = Atan (x) y = Max (m, b)"
    for index in range(8):
        save(f"rules/{index}.mend", mend("y = Atan (x)", twice))
    model = model_of("y = Atan (x)")
    result, (finding,) = fixed(model, device("Atan"), "--rules=rules", expect=1)
    assert result == model
    assert "is no better there" in finding["hint"]


def test_the_hint_says_why_the_nearest_mend_is_no_cure():
    def hint(*options):
        return fixed(model_of("y = Atan (x)"), *options, expect=1)[1][0]["hint"]

    narrow = mend("y = Atan (x)", ATAN, when="rank(x) == 1").replace("[2,8]", "[8]")
    assert hint(device("Atan")).startswith("no mend is meant for this Atan; ")
    needs = hint(device("Atan"), save("a.mend", narrow))
    assert needs.startswith("the mend 'a' needs rank(x) == 1")
    both = (
        device("Atan"),
        device("Asin", "Sqrt", "Pow", "Log", name="other"),
        save("b.mend", mend("y = Atan (x)", ATAN)),
    )
    assert hint(*both).startswith("the mend 'b' would do harm on other")


# ---- Quirks

QUIRK = f"""{HEAD}says drops the Abs before a Sigmoid and a Mul
match a = Abs (x)
      s = Sigmoid (a)
      y = Mul (s, z)
fails 13 {PLAIN} {{ a = Abs (x) s = Sigmoid (a) y = Mul (s, x) }}
passes 13 {PLAIN} {{ s = Sigmoid (x) y = Mul (s, x) }}
"""


def with_quirk():
    """The target comes first, though it needs the rules."""
    save("rules/lost-abs.quirk", QUIRK)
    return device(Mul=[{"when": {"lost-abs": True}, "is": "wrong-values"}]), "--rules=rules"


def test_a_quirk_is_cured_by_mending_any_of_its_nodes():
    chain = "s = Sigmoid (x) m = Mul (s, x) a = Abs (m) i = Identity (a) t = Sigmoid (i)"
    model = model_of(f"{chain} y = Mul (x, t)")
    (finding,) = check(model, *with_quirk(), expect=1)
    assert finding["node"] == "y" and "drops the Abs" in json.dumps(finding)
    result, (finding,) = fixed(model, *with_quirk(), save("abs.mend", ABS))
    assert "Abs" not in operators(result)
    assert finding["fix"] == "the Abs as Neg and Max"
    assert_same_outputs(result, model)


@pytest.mark.parametrize(
    ("inner", "outer", "expect"),
    [
        ("q = Abs (p)", "a = local.f (x) s = Sigmoid (a) y = Mul (s, x)", 1),
        ("q = Sigmoid (p)", "a = Abs (x) s = local.f (a) y = Mul (s, x)", 1),
        ("q = Mul (p, p)", "a = Abs (x) s = Sigmoid (a) t = local.f (x) y = local.f (s)", 1),
        ("q = Sigmoid (p)", "a = Abs (x) t = local.f (a) s = local.f (x) y = Mul (s, a)", 0),
    ],
)
def test_a_quirk_is_seen_through_calls(inner, outer, expect):
    model = Old(13, f"{PLAIN} {{ {outer} }}", functions=(f"f (p) => (q) {{ {inner} }}",)).model()
    on_disk.run("check", "-", *with_quirk(), input=as_bytes(model), expect=expect)


@pytest.mark.parametrize("name", ["onnxruntime-21866", "onnxruntime-32228"])
def test_reported_faults_that_rule_files_cure(name):
    case = Case.load(Path(__file__).parents[1] / "faults" / name)
    model = onnx.load_from_string(case.model)
    with Runtime("onnxruntime@1.26") as runtime:
        with pytest.raises(AssertionError):
            assert_right([runtime], model, case.feeds, case.expected)
        result, _ = fixed(model, "--target=onnxruntime")
        assert_right([runtime], result, case.feeds, case.expected)


# ---- Files


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ABS,
        ABS.replace("\n", "\r\n"),
        ABS.replace("\n", "\r"),
        ABS.replace(" (", "\t(").replace("match ", "\tmatch\t").replace("format ", "format\t"),
        ABS.rstrip(),
        "\n\n# für Größen\n" + ABS.replace("\n", "  # so\n"),
        ("# für Größen\n" + ABS).encode("latin-1"),
    ],
    ids=["bom", "crlf", "cr", "tabs", "no final newline", "comments", "latin-1"],
)
def test_files_as_users_save_them(text):
    _, (finding,) = fixed(model_of("y = Abs (x)"), device("Abs"), save("Abs.MEND", text))
    assert finding["fix"] == "Neg and Max"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ABS.encode("utf-16"), "line 1, column 1: the file is in UTF-16"),
        (ABS.encode("utf-16-be"), "line 1, column 1: the file is in UTF-16"),
        (ABS + "\0", "line 6, column 1: a NUL byte"),
        (ABS + " " * 65536, "a rule file has at most 64 kB"),
        (ABS.replace("Neg (x)", "Neg\u00a0(x)"), "line 4, column 14: expected '(', but found a"),
        (ABS.replace("Max (x", "Min (x"), "line 5, column 1: the mend is wrong on this example: c"),
        (
            mend("y = Abs (x)", "a = Abs (x) y = Transpose (a)"),
            "line 5, column 1: the mend is wrong on this example: 'y' is float of 2x8, and "
            "becomes float of 8x2",
        ),
        (
            mend("y = Abs (x)", "a = Abs (x) y = Cast <to = 11> (a)"),
            "line 5, column 1: the mend is wrong on this example: 'y' is float of 2x8, and "
            "becomes double of 2x8",
        ),
        (
            mend("y = Abs (x)", "y = Not (x)"),
            "line 5, column 1: the mend does not apply to this example: at opset 13, Not takes no",
        ),
        (
            mend("y = Abs (x)", "y = Relu (x)", when="type(x) == uint8"),
            "line 6, column 1: the mend does not apply to this example: it needs type(x) == uint8",
        ),
        (ABS.replace("Abs (x) }", "Abs (z) }"), "line 5, column 1: nothing in the example defines"),
        (
            mend(" ".join(f"v{i + 1} = Abs (v{i})" for i in range(17)), "v17 = Abs (v0)"),
            "line 3, column 244: a pattern has at most 16 nodes",
        ),
    ],
    ids=range(12),
)
def test_a_mistake_is_exit_2_with_its_place(text, message):
    assert f"bad.mend: {message}" in mistake(save("bad.mend", text))


def test_a_quirk_must_tell_its_examples_apart():
    text = QUIRK.replace("{ s = Sigmoid (x)", "{ a = Abs (x) s = Sigmoid (a)")
    assert "line 7, column 1: the pattern is in this example" in mistake(save("a.quirk", text))


def test_paths_that_hold_no_rules():
    Path("empty").mkdir()
    assert "empty: the folder has no *.mend or *.quirk file" in mistake("--rules=empty")
    assert "absent: cannot read the rules" in mistake("--rules=absent")
    save("rules/abs.mend.txt", ABS)
    assert "abs.mend.txt: a rule file's name ends in .mend or .quirk" in mistake("--rules=rules")
    twins = save("a/abs.mend", ABS), save("b/abs.mend", ABS + "# other")
    assert "b/abs.mend: a/abs.mend has the same name" in mistake(*twins)


def test_the_rules_in_the_docs_are_valid():
    page = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()
    quirk, cure = re.findall(r"```\n(format.*?)```", page, re.S)
    rules = save("turn.quirk", quirk), save("cure.mend", cure)
    board = device(Transpose=[{"when": {"turn": True}, "is": "wrong-values"}])
    model = newest(Old(13, re.search(r"fails +13 (.*?})", quirk, re.S)[1]))
    assert operators(fixed(model, board, *rules)[0]) == ["Identity", "MatMul", "Add"]
