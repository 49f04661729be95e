"""The tables of changes and of schemas, held against the schemas in the onnx package."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from opset_cases import CASES

SOURCE = Path(__file__).parents[2] / "src" / "opset"
OLDEST, NEWEST = 7, 22  # of raising

TABLE = (SOURCE.parent / "op" / "schemas.inc").read_text()
ROW = re.compile(r'^    \{"(\w+)", (\d+)', re.M)
VERSIONS = [(name, int(since)) for name, since in ROW.findall(TABLE.split("machine_learning")[0])]
ALL_CHANGES = [new for old, new in pairwise(VERSIONS) if old[0] == new[0] and new[1] > OLDEST]

SCHEMAS = defaultdict(dict)
for each in onnx.defs.get_all_schemas_with_history():
    if each.domain == "" and each.since_version <= NEWEST:
        SCHEMAS[each.name][each.since_version] = each
CHANGES = {
    (name, new): (versions[old], versions[new])
    for name, versions in SCHEMAS.items()
    for old, new in pairwise(sorted(versions))
    if new > OLDEST
}
ROWS = re.findall(r'\{"(\w+)", (\d+), (\w+), \w+\}', (SOURCE / "table.c").read_text())
STEPS = [(name, int(opset)) for name, opset, _ in ROWS]
STEPS_UP = [(name, int(opset)) for name, opset, up in ROWS if up != "NULL"]
HARMLESS = [
    (name, int(opset))
    for opset, names in re.findall(r"^(\d+) (.*)", (SOURCE / "harmless.txt").read_text(), re.M)
    for name in names.split()
]


def test_each_change_is_either_handled_or_harmless():
    assert sorted(STEPS + HARMLESS) == sorted(ALL_CHANGES)


def test_the_steps_of_an_operator_are_in_order():
    assert sorted(STEPS) == STEPS


def element_types(schema, parameter):
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    return set(allowed.get(parameter.type_str, [parameter.type_str]))


def breaks(old, new):
    """What a schema can show of the ways in which an old node may stop being valid."""
    options = onnx.defs.OpSchema.FormalParameterOption
    if new.deprecated:
        yield "deprecated"
    for name, attribute in old.attributes.items():
        if name not in new.attributes:
            yield f"lost {name}"
        elif attribute.default_value != new.attributes[name].default_value:
            yield f"another default for {name}"
    for name, attribute in new.attributes.items():
        if attribute.required and not (name in old.attributes and old.attributes[name].required):
            yield f"requires {name}"
    for before, after in ((old.inputs, new.inputs), (old.outputs, new.outputs)):
        if len(after) < len(before) or any(
            added.option != options.Optional for added in after[len(before) :]
        ):
            yield "other inputs or outputs"
        for was, now in zip(before, after, strict=False):
            if element_types(old, was) - element_types(new, now):
                yield f"fewer types for {was.name}"


def test_no_change_without_a_step_up_breaks_a_signature():
    broken = {change: [*breaks(*CHANGES[change])] for change in CHANGES}
    assert sorted(broken["Clip", 11]) == ["lost max", "lost min"]
    assert {change: broken[change] for change in CHANGES.keys() - STEPS_UP if broken[change]} == {}


def defaults_in_table():
    """From the table, which knows newer opsets than the installed onnx may."""
    setting = r'\{"(\w+)", \d+, \.required = \w+(?:[^}]*\.(?:number|text) = "?([^"}]*)"?)?\}'
    lists = dict(re.findall(r"pf_setting (\w+)\[\] = (.*)", TABLE))
    rows = re.findall(r'^    \{"(\w+)", (\d+),.* (\w+), \d+\},', TABLE, re.M)
    return {
        (name, int(since)): dict(re.findall(setting, lists.get(settings, "")))
        for name, since, settings in rows
    }


def test_the_defaults_of_a_harmless_change_are_the_old_behaviour():
    """Off, or else the value that the text of the older version states."""
    stated = {
        ("Attention", "left_window_size"): "-1",
        ("Attention", "right_window_size"): "-1",
        ("CastLike", "round_mode"): "up",
        ("CastLike", "saturate"): "1",
        ("CausalConvWithState", "dilation"): "1",
        ("DepthToSpace", "mode"): "DCR",
        ("MeanVarianceNormalization", "epsilon"): repr(float(np.float32(1e-9))),
        ("ScatterElements", "reduction"): "none",
        ("ScatterND", "reduction"): "none",
        ("SpaceToDepth", "mode"): "DCR",
        ("TopK", "largest"): "1",
        ("TopK", "sorted"): "1",
    }
    defaults, found = defaults_in_table(), {}
    for old, new in pairwise(VERSIONS):
        for name, value in defaults[new].items() if new in HARMLESS else ():
            if name in defaults[old]:
                assert defaults[old][name] == value, (new, name)
            elif value not in ("", "0"):
                found[new[0], name] = value
    assert found == stated


def test_poolfix_has_every_schema_of_the_installed_onnx():
    known = {(name, int(since)) for name, since in ROW.findall(TABLE)}
    installed = {
        (each.name, each.since_version)
        for each in onnx.defs.get_all_schemas_with_history()
        if each.domain in ("", "ai.onnx.ml")
    }
    assert installed - known == set(), "run scripts/write_schemas.py"
    header = (SOURCE.parent / "op" / "schema.h").read_text()
    assert int(re.search(r"PF_NEWEST_IR_VERSION = (\d+)", header)[1]) >= onnx.IR_VERSION


def test_each_step_has_a_case_from_before_it():
    oldest = defaultdict(lambda: NEWEST)
    for case in CASES.values():
        for node in case.model().graph.node:
            oldest[node.op_type] = min(oldest[node.op_type], case.opset)
    assert [(name, opset) for name, opset in STEPS_UP if oldest[name] >= opset] == []
