/* The shapes that a file declares, and those that ONNX's own inference would have it declare. */
#ifndef POOLFIX_SHAPE_DECLARE_H
#define POOLFIX_SHAPE_DECLARE_H

#include "pool/pool.h"
#include "shape/type.h"

typedef struct pf_declaration {
    pf_value *value;
    Onnx__ValueInfoProto *info; /* it has a shape */
} pf_declaration;

typedef PF_VECTOR(pf_declaration) pf_declarations;

/* All that give a shape, in every scope, except the main graph's inputs. Outputs come first. */
pf_declarations pf_shared_declarations(const pf_graph *graph, pf_arena *arena);
/* Equal declarations share a type. This gives one its own, which may then be edited. */
void pf_declare_apart(Onnx__ValueInfoProto *info, pf_arena *arena);
/* The same list, ready to be edited. */
pf_declarations pf_all_declarations(const pf_graph *graph, pf_arena *arena);

void pf_declare_size(Onnx__TensorShapeProto__Dimension *dim, int64_t size);
/* With NULL for a name the axis is just unknown. The name is not copied. */
void pf_declare_dynamic(Onnx__TensorShapeProto__Dimension *dim, const char *name);
/* Gives a tensor's declaration this many axes, all unknown. */
void pf_declare_rank(Onnx__ValueInfoProto *info, size_t rank, pf_arena *arena);
/* A new declaration of what is inferred for a tensor of the main graph, whose rank is known. */
Onnx__ValueInfoProto *pf_declare(const pf_value *value, pf_arena *arena);

/* Such as "1x3xHx?". */
const char *pf_declared_text(const Onnx__TensorShapeProto *shape, pf_arena *arena);

/* The windows that ONNX counts below opset 22, where it keeps one that starts in the padding. */
int64_t pf_onnx_window_count(const pf_intent *intent, size_t axis, int64_t size);
/* Whether that is more than PyTorch's count on some static axis. */
bool pf_has_extra_window(const pf_pool *pool);

/* By value id, the types that follow where the graph's ceil_mode nodes count windows so. The values
 * keep their own types. */
const pf_type **pf_onnx_types(pf_graph *graph, pf_arena *arena, pf_error *error);

#endif
