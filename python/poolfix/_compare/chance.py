"""The nodes that draw random numbers, and the outputs that depend on them."""

from collections.abc import Iterable, Iterator

from onnx import ModelProto, NodeProto, TensorProto, numpy_helper

from .graph import reads, subgraphs

_DRAWS = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


def _with_inner(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from _with_inner(graph.node)


def _is_zero(tensor: TensorProto | None) -> bool:
    if tensor is None or tensor.dims or tensor.data_location == TensorProto.EXTERNAL:
        return False
    return not numpy_helper.to_array(tensor).any()


class Chance:
    def __init__(self, model: ModelProto) -> None:
        bodies = [model.graph.node, *(function.node for function in model.functions)]
        nodes = [node for body in bodies for node in _with_inner(body)]
        self._constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self._constants |= {
            node.output[0]: each.t
            for node in nodes
            if node.op_type == "Constant"
            for each in node.attribute
            if each.HasField("t")
        }
        self._functions = {(each.domain, each.name): each for each in model.functions}
        self._function_draws: dict[tuple[str, str], bool] = {}
        self.nodes = [node for node in nodes if self._draws(node)]
        reached: set[str] = set()
        for node in model.graph.node if self.nodes else ():
            if self._holds_a_draw([node]) or not reached.isdisjoint(reads(node)):
                reached.update(node.output)
        self.outputs = [each.name for each in model.graph.output if each.name in reached]

    def _draws(self, node: NodeProto) -> bool:
        if node.op_type != "Dropout":
            return node.op_type in _DRAWS
        # Its other inputs are the ratio and whether it trains.
        is_idle = any(_is_zero(self._constants.get(name)) for name in node.input[1:])
        return any(node.input[2:]) and not is_idle

    def _holds_a_draw(self, nodes: Iterable[NodeProto]) -> bool:
        return any(self._draws(node) or self._calls_a_draw(node) for node in _with_inner(nodes))

    def _calls_a_draw(self, node: NodeProto) -> bool:
        key = (node.domain, node.op_type)
        if key in self._functions and key not in self._function_draws:
            self._function_draws[key] = False  # ends a recursion
            self._function_draws[key] = self._holds_a_draw(self._functions[key].node)
        return self._function_draws.get(key, False)

    @property
    def note(self) -> str:
        first, count = self.nodes[0], len(self.nodes)
        more = f" and {count - 1} more" if count > 1 else ""
        return (
            f"the model has random nodes, {first.name or first.output[0]} ({first.op_type}){more}, "
            f"so the values of {self.outputs} need not agree between any two runs"
        )
