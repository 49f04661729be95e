"""What a target's conditions see of a case, as poolfix itself works it out."""

import json
from contextlib import ExitStack
from typing import Any

import onnx

from .. import _native as native
from .._sources import load
from .cases import schema_of

POOLS = {"MaxPool", "AveragePool", "LpPool"}
Datum = int | str
Facts = dict[str, Datum]  # an attribute's key is "@" and its name
Clause = dict[str, Any]


def nodes_of(model: bytes) -> dict[str, Facts]:
    """By the name of the node, or else of its first output."""
    with ExitStack() as stack:
        document = native.text_from("describe_nodes", load(stack, model), None, False)
    return {
        node["label"]: node["facts"]
        | {f"@{name}": value for name, value in node["attributes"].items()}
        | dict.fromkeys(node["quirks"], 1)
        | {"operator": node["operator"]}
        for node in json.loads(document)["nodes"]
    }


def default_of(operator: str, opset: int, attribute: str) -> Datum | float | None:
    """None for a list too."""
    is_standard = onnx.defs.has(operator)
    setting = schema_of(operator, opset).attributes.get(attribute) if is_standard else None
    if not (setting and setting.default_value.type):
        return None
    value = onnx.helper.get_attribute_value(setting.default_value)
    return (
        value.decode() if isinstance(value, bytes) else None if isinstance(value, list) else value
    )


def datum(facts: Facts, key: str) -> Datum:
    return facts.get(key, "absent" if key.startswith("@") else 0)


def admits(test: Any, value: Datum) -> bool:
    if not isinstance(test, dict):
        return value in test if isinstance(test, list) else bool(value == test)
    if "not" in test:
        return not admits(test["not"], value)
    if isinstance(value, str):
        return value == "dynamic" and "multiple_of" in test
    is_multiple = value % test.get("multiple_of", 1) == 0
    return bool(test.get("min", value) <= value <= test.get("max", value) and is_multiple)


def flattened(when: Clause) -> Clause:
    attributes = {f"@{name}": test for name, test in when.get("attributes", {}).items()}
    return {key: test for key, test in when.items() if key != "attributes"} | attributes


def nested(when: Clause) -> Clause:
    plain = {key: test for key, test in sorted(when.items()) if not key.startswith("@")}
    attributes = {key[1:]: test for key, test in sorted(when.items()) if key.startswith("@")}
    return plain | ({"attributes": attributes} if attributes else {})


def holds(when: Clause, facts: Facts) -> bool:
    return all(admits(test, datum(facts, key)) for key, test in flattened(when).items())
