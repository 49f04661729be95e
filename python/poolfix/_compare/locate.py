"""Finds the first node that a device gets wrong, and a small model that shows it.

The search halves the suspects with one cut at a time, as `git bisect` does with commits. A suspect
weighs more where it is the first of its kind, or the device's complaint names it.
"""

import re
from dataclasses import dataclass, field, replace

from onnx import NodeProto

from .graph import READS_ONLY_SHAPES, reads
from .parts import Parts, Probe

_MAKE_SEQUENCES = ("SplitToSequence", "SequenceConstruct", "SequenceInsert", "SequenceErase")
_DEPTHS = (1, 2, 3, 4, 6, 8, 16, 32)  # of the small models that are tried
_MANY_SIZE_OPERATORS = 3
_MAX_SILENT = 8  # cuts that tell nothing, in one search
_MAX_WEIGHED = 2000  # suspects of a kind that was seen before
_NAMED_WEIGHT = 3.0  # of those that the complaint names, together, against 1 for the new kinds
_SEEN_WEIGHT = 0.3


@dataclass
class Experience:
    """What earlier searches on one device have shown."""

    right_nodes: set[bytes] = field(default_factory=set)
    right_kinds: set[bytes] = field(default_factory=set)
    right_operators: set[str] = field(default_factory=set)
    wrong_operators: set[str] = field(default_factory=set)

    def note_right(self, node: NodeProto) -> None:
        self.right_nodes.add(_identity(node))
        self.right_kinds.add(_kind(node))
        self.right_operators.add(node.op_type)

    def is_right(self, node: NodeProto) -> bool:
        return _identity(node) in self.right_nodes


def _kind(node: NodeProto) -> bytes:
    small = (each.SerializeToString() for each in node.attribute if not each.HasField("t"))
    return b"|".join([f"{node.op_type} {len(node.input)}".encode(), *small])


def _identity(node: NodeProto) -> bytes:
    return _kind(node) + repr([*node.input, *node.output]).encode()


@dataclass(frozen=True)
class Located:
    node: NodeProto
    output: str  # the tensor that is wrong
    depth: int | None  # of the small model; None if it starts at the model's inputs
    probe: Probe
    is_sure: bool = True  # false where no cut has told anything


class Search:
    def __init__(self, parts: Parts, whole: Probe, experience: Experience) -> None:
        self.parts = parts
        self.graph = parts.graph
        self.whole = whole
        self.experience = experience
        self._seen_right: set[str] = set()  # the tensors at which a cut has ended
        complaint = whole.difference.detail if parts.is_refusal else None
        self._words = set(re.findall(r"[\w./-]+|[A-Za-z]+\d*", complaint or ""))
        self._words |= set(re.findall(r"[A-Za-z0-9]+", complaint or ""))

    def first_wrong(self) -> Located | None:
        """The node, and the smallest model found that is still wrong."""
        tensor = self.whole.difference.tensor
        outputs = [tensor] if tensor else self.graph.outputs
        needed, _ = self.graph.ancestry(outputs)
        suspects = [i for i in needed if not self.experience.is_right(self.graph.nodes[i])]
        suspects, output, failure = self._narrow(suspects or needed, self.graph.activations)
        if not suspects:
            return None
        if output is None:
            # No cut was wrong, so the fault is at the end, or else in the outputs themselves.
            output = next(
                name for name in outputs if suspects[-1] in self.graph.ancestry([name])[0]
            )
            if len(self.graph.outputs) > 1 or not self.parts.gives(output):
                probe = self.parts.probe(output, f"the output {output} alone")
                if probe is None:
                    return Located(self._likeliest(suspects), output, None, failure, is_sure=False)
                if probe.difference.agrees:
                    return None
                failure = probe
        return self._settle(suspects, output, failure)

    def _settle(self, suspects: list[int], output: str, failure: Probe) -> Located:
        node = self._among_sizes(suspects) or self._likeliest(suspects)
        found = self._shrink(node, output) or Located(node, output, None, failure)
        return self._earlier(found) or found

    def _earlier(self, found: Located) -> Located | None:
        """A norm or a Relu can hide an error from a cut, and a residual bring it back. So the
        inputs of a node that is not wrong alone must be seen to be right."""
        if self.parts.is_refusal or found.depth == 1:
            return None
        near = set(self.parts.nodes(found.output, found.depth)[0])
        unseen = self.graph.activations - self._seen_right
        for name in dict.fromkeys(reads(found.node)):
            if name not in unseen or self.graph.producers.get(name) not in near:
                continue
            probe = self.parts.probe(name, f"an input of {_label(found.node)}")
            if probe and not probe.difference.agrees:
                suspects = [index for index in self.graph.ancestry([name])[0] if index in near]
                self.experience.right_nodes -= {_identity(self.graph.nodes[i]) for i in suspects}
                suspects, output, failure = self._narrow(suspects, self.graph.activations)
                return self._settle(suspects, output or name, failure if output else probe)
        return None

    def _likeliest(self, suspects: list[int]) -> NodeProto:
        nodes = [self.graph.nodes[index] for index in suspects]
        return next((each for each in reversed(nodes) if self._is_named(each)), nodes[-1])

    def _among_sizes(self, suspects: list[int]) -> NodeProto | None:
        """Goes on among the nodes that compute with sizes, if many of those are left.

        No small model ends there, since a cure that folds them would leave it nothing to compute.
        """
        sizes = self.graph.variables - self.graph.activations
        nodes = (self.graph.nodes[index] for index in suspects)
        if len({node.op_type for node in nodes if node.output[0] in sizes}) < _MANY_SIZE_OPERATORS:
            return None
        suspects, output, _ = self._narrow(suspects, sizes)
        # A runtime that folds sizes may refuse them as outputs, and then the first is blamed.
        if not (output and suspects) or self._likeliest(suspects).op_type in READS_ONLY_SHAPES:
            return None
        return self._likeliest(suspects)

    def wider(self, found: Located, reach: int) -> Located | None:
        """A model that also has the nodes around the fault, and still shows it."""
        if found.output not in self.graph.producers:
            return None
        distances = {found.output: 0}
        for node in self.graph.nodes[self.graph.producers[found.output] + 1 :]:
            near = [distances[name] for name in reads(node) if name in distances]
            if near and max(near) < reach:
                distances |= dict.fromkeys(_exposable(node, self.graph.activations), max(near) + 1)
        fitting = [name for name in distances if self.parts.may_be_output(name)]
        for name in sorted(fitting, key=distances.__getitem__, reverse=True)[:2]:
            depth = found.depth and found.depth + distances[name] + reach // 2
            if self.parts.nodes(name, depth) == self.parts.nodes(found.output, found.depth):
                break
            probe = self.parts.probe(name, f"the nodes around {_label(found.node)}", depth)
            if probe and not probe.difference.agrees and not probe.is_flattened:
                return Located(found.node, name, depth, probe)
        return None

    def ending_in_sizes(self, found: Located) -> Located | None:
        """For a node that computes with sizes: a model without what they are computed for."""
        output = found.node.output[0]
        if output not in self.graph.variables - self.graph.activations:
            return None
        return self._shrink(found.node, output) or self.from_inputs(replace(found, output=output))

    def from_inputs(self, found: Located) -> Located | None:
        output = found.output
        probe = self.parts.probe(output, f"the model up to {_label(found.node)}")
        return (
            Located(found.node, output, None, probe)
            if probe and not probe.difference.agrees
            else None
        )

    def _is_named(self, node: NodeProto) -> bool:
        return node.name in self._words or node.op_type in self._words

    def _narrow(self, suspects: list[int], among: set[str]) -> tuple[list[int], str | None, Probe]:
        failure, output = self.whole, None
        silent: set[str] = set()
        while len(silent) < _MAX_SILENT and (cut := self._best_cut(suspects, among - silent)):
            probe = self.parts.probe(cut, f"{len(suspects)} nodes are left to search")
            if probe is None:
                silent.add(cut)
                continue
            before = set(self.graph.ancestry([cut])[0])
            if probe.difference.agrees:
                self._seen_right.add(cut)
                for index in before:
                    self.experience.note_right(self.graph.nodes[index])
            else:
                failure, output = probe, cut
            suspects = [each for each in suspects if (each in before) != probe.difference.agrees]
        return suspects, output, failure

    def _groups(self, suspects: list[int]) -> list[tuple[list[int], float]]:
        """The suspects by how likely they are, and each group's weight."""
        kinds = set(self.experience.right_kinds)
        named: list[int] = []
        new: list[int] = []
        seen: list[int] = []
        for index in suspects:
            node = self.graph.nodes[index]
            is_new = _kind(node) not in kinds and node.op_type != "Constant"
            kinds.add(_kind(node))
            is_suspected = self._is_named(node) or node.op_type in self.experience.wrong_operators
            is_likely = node.name in self._words or (is_new and is_suspected)
            (named if is_likely else new if is_new else seen).append(index)
        seen = seen[:: 1 + len(seen) // _MAX_WEIGHED]
        groups = ((named, _NAMED_WEIGHT), (new, 1.0), (seen, _SEEN_WEIGHT))
        return [(members, weight) for members, weight in groups if members]

    def _best_cut(self, suspects: list[int], among: set[str]) -> str | None:
        """The tensor that half of the suspects' weight leads to."""
        groups = self._groups(suspects)
        weighed = (index for members, _ in groups for index in members)
        bits = {index: 1 << place for place, index in enumerate(weighed)}
        masks = [
            (sum(bits[i] for i in members), weight / len(members)) for members, weight in groups
        ]
        total, everyone = sum(weight for _, weight in groups), sum(bits.values())
        before: dict[str, int] = {}
        cuts = []
        for index, node in enumerate(self.graph.nodes[: suspects[-1] + 1] if suspects else ()):
            mask = bits.get(index, 0)
            for name in reads(node):
                mask |= before.get(name, 0)
            before |= dict.fromkeys(node.output, mask)
            if mask not in (0, everyone):
                share = sum((mask & each).bit_count() * one for each, one in masks) / total
                names = _exposable(node, among)
                cuts += [(abs(share - 0.5) + self._toll(name), name) for name in names]
        return min(cuts, key=lambda cut: cut[0])[1] if cuts else None

    def _toll(self, name: str) -> float:
        """A kind of output that has run right needs no control."""
        port = self.parts.port(name)
        return 0.0 if port and self.parts.device.is_known_to_give(port) else 0.05

    def _shrink(self, node: NodeProto, output: str) -> Located | None:
        """Starts from the node alone, and adds what comes before it until the fault is back."""
        tried = [self.parts.nodes(output, None)]
        for depth in _DEPTHS:
            if (part := self.parts.nodes(output, depth)) in tried:
                continue
            tried.append(part)
            probe = self.parts.probe(output, f"a small model around {_label(node)}", depth)
            if probe and not probe.difference.agrees:
                return Located(node, output, depth, probe)
        return None


def _exposable(node: NodeProto, among: set[str]) -> list[str]:
    return (
        [] if node.op_type in _MAKE_SEQUENCES else [name for name in node.output if name in among]
    )


def _label(node: NodeProto) -> str:
    return f"{node.name or node.output[0]} ({node.op_type})"
