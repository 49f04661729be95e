"""Turns a model and what is known of a device into a file, by the ordinary `fix`."""

import hashlib
import itertools
import json
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .. import _native as native
from .._compare.graph import Graph
from .._errors import RefusedError
from .._options import Options, listed
from .._rewriting import Rewritten, rewritten
from .._sources import Source, save
from .knowledge import Knowledge

_FILE_NUMBERS = itertools.count()


@dataclass(frozen=True)
class Candidate:
    graph: Graph
    digest: bytes  # equal for equal models


def differs(candidate: Candidate | None, other: Candidate | None) -> bool:
    return candidate is not None and (other is None or candidate.digest != other.digest)


class Workshop:
    def __init__(self, folder: Path, options: Options) -> None:
        self.folder = folder
        self.options = options
        self._written: dict[Path, int] = {}  # when, since a converter may overwrite its input

    def fix(
        self, stack: ExitStack, source: Source, knowledge: Knowledge, trust: int, is_part: bool
    ) -> Rewritten:
        """A part has been through `fix` already, and has other inputs."""
        target = self.folder / "poolfix-device.json"
        target.write_text(json.dumps(knowledge.document), encoding="utf-8")
        options = self.options | {"targets": [*listed(self.options.get("targets", ())), target]}
        if is_part:
            options |= {"traced_shapes": (), "keep": ()}
        return rewritten(stack, "fix", source, options, trust=trust)

    def make(self, source: Source, knowledge: Knowledge, is_part: bool) -> Candidate | None:
        """None where the opset that the knowledge asks for cannot be reached."""
        path = self.folder / f"poolfix-candidate-{next(_FILE_NUMBERS)}.onnx"
        with ExitStack() as stack:
            try:
                save(self.fix(stack, source, knowledge, native.TRUST_RUN, is_part).model, path)
            except RefusedError:
                return None
        self._written[path] = path.stat().st_mtime_ns
        graph = Graph(path)
        return Candidate(graph, hashlib.sha256(graph.model.SerializeToString()).digest())

    def hand_over(self, candidate: Path, destination: bytes) -> bool:
        """Gives a candidate a new name that is free, where that will do in the place of a copy."""
        has_data_files = any(not each.name.startswith("poolfix-") for each in self.folder.iterdir())
        is_touched = candidate.stat().st_mtime_ns != self._written[candidate]
        if has_data_files or is_touched or destination.lower().endswith(b".gz"):
            return False
        try:
            os.link(candidate, destination)
        except OSError:
            return False
        return True
