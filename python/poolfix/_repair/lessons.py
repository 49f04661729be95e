"""What the nodes that ran right tell of a fault: which others have it, here and in other models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .knowledge import Entry, Move

_FEATURES = ("type", "rank", "broadcast", "input_1", "input_2", "depthwise", "uneven_pads")


def _alike(wrong: Entry, right: Sequence[Entry]) -> list[Entry]:
    return [node for node in right if node["operator"] == wrong["operator"]]


def _apart(
    wrong: Entry, alike: Sequence[Entry], part: str, keys: Sequence[str], default: Any
) -> Iterator[tuple[str, list[Any]]]:
    """The keys in which it differs from all the others, each with the others' values."""
    for key in keys:
        seen = list(dict.fromkeys(node[part].get(key, default) for node in alike))
        if seen and wrong[part].get(key, default) not in seen:
            yield key, seen


def _odd_attributes(wrong: Entry, alike: Sequence[Entry]) -> dict[str, Entry]:
    keys = list(dict.fromkeys(key for node in (wrong, *alike) for key in node["attributes"]))
    return {key: {"not": seen} for key, seen in _apart(wrong, alike, "attributes", keys, "absent")}


def narrowed(move: Move, right: Sequence[Entry]) -> Move:
    """Spares the nodes that lack all that sets the cured one apart from those that ran right.

    That is the least that the runs justify, and so it holds best for another model.
    """
    if (wrong := move.seen_at) is None:
        return move
    alike = _alike(wrong, right)
    keys = _FEATURES if wrong["is_alone"] else (*_FEATURES, "after", "before")
    conditions: list[Entry] = [
        {key: {"not": seen}} for key, seen in _apart(wrong, alike, "facts", keys, 0)
    ]
    conditions += [{"attributes": {k: odd}} for k, odd in _odd_attributes(wrong, alike).items()]
    cures = tuple({**move.cures[0], "when": when} for when in conditions)
    return replace(move, cures=cures) if cures else move


def _for_larger_nodes(move: Move, wrong: Entry, alike: Sequence[Entry]) -> tuple[Entry, ...]:
    """A node that is larger than any that ran right may have failed for that alone."""
    key = "channels" if wrong["operator"].startswith("Conv") else "width"
    peers = (n for n in alike if n["facts"].get("depthwise") == wrong["facts"].get("depthwise"))
    own, *others = (node["facts"].get(key, 0) for node in (wrong, *peers))
    is_fixed = all(isinstance(size, int) for size in (own, *others))
    if "when" not in move.cures[0] or not (is_fixed and others and own > max(others)):
        return ()
    return ({**move.cures[0], "when": {key: {"min": max(others) + 1}}},)


def _for_kin(move: Move, wrong: Entry, right: Sequence[Entry]) -> tuple[Entry, ...]:
    """What is wrong in an LSTM is likely to be so in a GRU, until one has run right."""
    known = {node["operator"] for node in (wrong, *right)}
    cure = {key: value for key, value in move.cures[0].items() if key != "when"}
    kin = [name for name in wrong["kin"] if name not in known]
    return (cure | {"operators": " ".join(kin)},) if kin else ()


def _fault(move: Move) -> dict[str, Any]:
    return {key: move.cures[0][key] for key in ("is", "evidence")}


def _clause(move: Move, wrong: Entry, alike: Sequence[Entry]) -> tuple[str, Entry] | None:
    """For the nodes that have all that sets it apart. None if nothing does."""
    odd = _apart(wrong, alike, "facts", (*_FEATURES, "on_data"), 0)
    when = {key: wrong["facts"].get(key, 0) for key, _ in odd}
    if attributes := _odd_attributes(wrong, alike):
        when["attributes"] = attributes
    if not wrong["is_alone"] or (alike and not when):
        return None
    return wrong["operator"], ({"when": when} if when else {}) | _fault(move)


def widened(move: Move, right: Sequence[Entry]) -> Move:
    """For other models. `right` has all the nodes of the repaired one, so none of those is meant.

    The mend may not apply to another model's node. A clause then has `fix` find another, or fail.
    """
    if move.blamed and all(node["operator"] != move.blamed for node in right):
        return replace(move, clause=(move.blamed, _fault(move)))
    if (wrong := move.seen_at) is None:
        return move
    alike = _alike(wrong, right)
    cures = move.cures + _for_larger_nodes(move, wrong, alike) + _for_kin(move, wrong, right)
    return replace(move, cures=cures, clause=_clause(move, wrong, alike))
