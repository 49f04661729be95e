/* The values of constants in a graph, and tensors for new ones. */
#ifndef POOLFIX_GRAPH_CONSTANT_H
#define POOLFIX_GRAPH_CONSTANT_H

#include "graph/attribute.h"
#include "graph/graph.h"
#include "io/tensor.h"

enum {
    PF_FIRST_IR_WITH_PLAIN_INITIALIZERS = 4
};

typedef struct pf_constant {
    int32_t element;
    size_t rank;
    const int64_t *dims;
    size_t count;
    const uint8_t *bytes; /* little-endian, as in raw_data */
} pf_constant;

/* Reads an initializer that no input can override, or a Constant node, also through Identity.
 * False for anything else, for NULL, and for more than `max_count` elements. */
bool pf_constant_of(const pf_value *value, size_t max_count, pf_arena *arena,
                    pf_constant *constant);
bool pf_constant_of_tensor(pf_model *model, const Onnx__TensorProto *tensor, size_t max_count,
                           pf_arena *arena, pf_constant *constant);

/* Either reads any element type. A real is rounded towards zero, and saturates. */
int64_t pf_constant_int(const pf_constant *constant, size_t index);
double pf_constant_real(const pf_constant *constant, size_t index);

/* Whether an initializer is also an input that the caller may set. Below IR version 4 every
 * initializer is listed as an input, and is constant all the same. */
bool pf_value_is_overridable(const pf_value *value);

/* Whether it is an initializer or comes from a Constant node. `value` may be NULL. */
static inline bool pf_value_is_stored(const pf_value *value)
{
    return value && (value->initializer || pf_node_is(value->producer, "Constant"));
}

bool pf_element_is_real(int32_t element);
/* The lowest finite value of a real type, or of int8 or uint8. */
double pf_element_lowest(int32_t element);

/* Tensors without a name. `values` has as many items as the dimensions say. */
Onnx__TensorProto *pf_tensor_of_reals(pf_arena *arena, int32_t element, pf_ints dims,
                                      const double *values);
Onnx__TensorProto *pf_tensor_of_ints(pf_arena *arena, int32_t element, pf_ints dims,
                                     const int64_t *values);

#endif
