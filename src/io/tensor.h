/* A tensor's values, wherever and however the file stores them. */
#ifndef POOLFIX_IO_TENSOR_H
#define POOLFIX_IO_TENSOR_H

#include "io/model.h"

/* ONNX's TensorProto.DataType, under short names. */
enum {
    PF_UNDEFINED = 0,
    PF_FLOAT = 1,
    PF_UINT8 = 2,
    PF_INT8 = 3,
    PF_UINT16 = 4,
    PF_INT16 = 5,
    PF_INT32 = 6,
    PF_INT64 = 7,
    PF_STRING = 8,
    PF_BOOL = 9,
    PF_FLOAT16 = 10,
    PF_DOUBLE = 11,
    PF_UINT32 = 12,
    PF_UINT64 = 13,
    PF_BFLOAT16 = 16,
};

/* Bytes per element, or 0 for a type that is not named above and for strings. */
size_t pf_element_size(int32_t element);

/* False if a dimension is negative or the product overflows. */
bool pf_tensor_count(const Onnx__TensorProto *tensor, int64_t *count);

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
