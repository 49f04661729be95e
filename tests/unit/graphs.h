/* A model of one node. */
#ifndef POOLFIX_TESTS_GRAPHS_H
#define POOLFIX_TESTS_GRAPHS_H

#include "graph/graph.h"

static inline pf_graph *graph_of(Onnx__NodeProto *node, int64_t version, pf_arena *arena)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.n_node = 1;
    graph.node = pf_copy(arena, &node, 1, sizeof node);
    Onnx__OperatorSetIdProto *opset = PF_NEW(arena, Onnx__OperatorSetIdProto);
    onnx__operator_set_id_proto__init(opset);
    opset->version = version;
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    proto.graph = pf_copy(arena, &graph, 1, sizeof graph);
    proto.n_opset_import = 1;
    proto.opset_import = pf_copy(arena, &opset, 1, sizeof opset);
    pf_model *model = PF_NEW(arena, pf_model);
    *model = (pf_model){.arena = arena, .proto = pf_copy(arena, &proto, 1, sizeof proto)};
    pf_error error;
    return pf_graph_index(model, arena, &error);
}

#endif
