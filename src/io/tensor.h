/* A tensor's values, wherever and however the file stores them. */
#ifndef POOLFIX_IO_TENSOR_H
#define POOLFIX_IO_TENSOR_H

#include "io/element.h"
#include "io/model.h"

/* The values as `raw_data` would hold them, whether they are raw, typed, a span or external.
 * NULL if there are more than `max_count`, or they cannot be read or do not match the dimensions.
 * Also works on tensors that poolfix built. */
const uint8_t *pf_tensor_read(pf_model *model, const Onnx__TensorProto *tensor, size_t max_count,
                              pf_arena *arena);

typedef enum pf_likeness {
    PF_TENSORS_SAME,
    PF_TENSORS_DIFFER,
    PF_TENSORS_UNREADABLE,
} pf_likeness;

/* Compares type, dimensions and values, but not names. Tensors that are stored alike are
 * streamed. Both models' arenas must be under a guard. */
pf_likeness pf_tensor_compare(pf_model *left_model, const Onnx__TensorProto *left,
                              pf_model *right_model, const Onnx__TensorProto *right);

#endif
