"""Write docs/target.schema.json, with the conditions and behaviours that src/target defines."""

import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "target.schema.json"
Schema = dict[str, Any]

TEXT: Schema = {"type": "string", "minLength": 1}
INTEGER: Schema = {"type": "integer"}
FLAG: Schema = {"type": "boolean"}
NUMBER: Schema = {"type": ["integer", "boolean"]}
OUTCOMES = "right fallback unknown wrong-values wrong-shape refused"
FINDINGS = (
    "miscomputed extra-window missing-window wrong-divisor fused-pad ignored-dilation "
    "misread-pads wrong-indices large-pad"
)


def rows(header: str) -> list[tuple[str, str]]:
    """The name in each row of a header's table, and the text or macro that follows it."""
    text = (ROOT / "src" / "target" / header).read_text().replace("\\\n", " ")
    found = re.findall(r'X\(\w+,\s+"([^"]+)",\s+((?:"[^"]*"\s*)+|\w+)\)', text)
    macros = dict(re.findall(r'#define (\w+) +(".*")', text))
    return [
        (name, "".join(re.findall(r'"([^"]*)"', macros.get(rest, rest))) or rest)
        for name, rest in found
    ]


def ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def listed(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def closed(properties: Schema, **more: Any) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def condition(value: Schema) -> Schema:
    bounds = closed({"min": INTEGER, "max": INTEGER, "multiple_of": INTEGER | {"minimum": 1}})
    plain = [value, {"type": "array", "items": value, "minItems": 1}, bounds]
    return {"anyOf": [*plain, closed({"not": {"anyOf": plain}}, required=["not"])]}


def definitions() -> Schema:
    values: dict[str, tuple[str, Schema]] = {
        "NULL": ("number", NUMBER),
        "PF_ANY_WORD": ("name", TEXT),
        "dynamic": ("size", {"anyOf": [NUMBER, {"const": "dynamic"}]}),
    }
    tests, when = {"attribute": condition({"anyOf": [NUMBER, TEXT]})}, {}
    for key, words in rows("fact.h"):
        name, value = values.setdefault(words, (key, {"enum": words.split()}))
        tests[name], when[key] = condition(value), ref(name)
    when["attributes"] = {"type": "object", "additionalProperties": ref("attribute")}
    clause = {
        "when": closed(when, additionalProperties=ref("number")),  # any other key is a quirk
        "versions": ref("versions"),
        "is": {"enum": OUTCOMES.split()},
        "behaves": listed(ref("behaviour")),
        "finding": {"enum": FINDINGS.split()},
        "says": TEXT,
        "evidence": TEXT,
        "often": FLAG,
    }
    cure = {key: clause[key] for key in ("versions", "is", "says", "evidence")}
    cure |= {"operators": TEXT, "mend": TEXT, "when": {"$ref": "#/$defs/clause/properties/when"}}
    pair = {"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 2}
    return {
        "versions": {"type": "string", "pattern": r"^\d+(\.\d+)*(\+|-\d+(\.\d+)*)?$"},
        "limit": {"anyOf": [INTEGER, pair]},
        "behaviour": {"enum": [name for name, _ in rows("behaviour.h")]},
        "clause": closed(clause, anyOf=[{"required": ["is"]}, {"required": ["behaves"]}]),
        "cure": closed(cure, required=["operators", "mend", "is"]),
        **tests,
    }


def schema() -> str:
    release = {
        "versions": ref("versions"),
        "opset": ref("limit"),
        "ir_version": ref("limit"),
        "domains": {"type": "object", "additionalProperties": ref("limit")},
        "inferred": FLAG,
        "best_opset": INTEGER,
        "needs_inline_data": FLAG,
        "needs_declared_shapes": FLAG,
        "passes_matrices": FLAG,
        "drops_unread_inputs": FLAG,
        "drops_constant_outputs": FLAG,
        "drops_stored_outputs": FLAG,
        "refuses_scalar_inputs": FLAG,
        "needs_input_axes": FLAG,
        "needs_a_node": FLAG,
        "tries_sizes": FLAG,
        "tries_products": FLAG,
        "abstains": FLAG,
        "groups": listed(TEXT),
    }
    top = {
        "format": {"enum": ["poolfix-target/1", "poolfix-target/2"]},
        **dict.fromkeys(["$schema", "name", "title", "comment", "alias", "spared_by"], TEXT),
        "order": INTEGER,
        "simulated": FLAG,
        "measured": listed(ref("versions")),
        "releases": listed(closed(release)),
        "unlisted": {"enum": ["unknown", "right", "fallback", "refused"]},
        "operators": {"type": "object", "additionalProperties": listed(ref("clause"))},
        "learnt": {"$ref": "#/properties/operators"},
        "cures": listed(ref("cure")),
        "extends": listed(TEXT),
        "host": TEXT,
        **release,
    }
    head = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A poolfix target file",
        **closed(top, required=["format", "name"]),
    }
    properties = head.pop("properties")

    def members(items: Schema, indent: str) -> str:
        return ",\n".join(f"{indent}{json.dumps(k)}: {json.dumps(v)}" for k, v in items.items())

    return (
        f'{{\n{members(head, "  ")},\n  "properties": {{\n{members(properties, "    ")}\n  }},\n'
        f'  "$defs": {{\n{members(definitions(), "    ")}\n  }}\n}}\n'
    )


if __name__ == "__main__":
    PAGE.write_text(schema())
