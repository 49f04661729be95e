/* The elements of a tensor: their types, their size and their number. */
#ifndef POOLFIX_IO_ELEMENT_H
#define POOLFIX_IO_ELEMENT_H

#include "base/checked.h"
#include "onnx.pb-c.h"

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
static inline size_t pf_element_size(int32_t element)
{
    switch (element) {
    case PF_UINT8:
    case PF_INT8:
    case PF_BOOL:
        return 1;
    case PF_UINT16:
    case PF_INT16:
    case PF_FLOAT16:
    case PF_BFLOAT16:
        return 2;
    case PF_FLOAT:
    case PF_INT32:
    case PF_UINT32:
        return 4;
    case PF_INT64:
    case PF_DOUBLE:
    case PF_UINT64:
        return 8;
    default:
        return 0;
    }
}

/* False if a dimension is negative or the product overflows. */
static inline bool pf_tensor_count(const Onnx__TensorProto *tensor, int64_t *count)
{
    *count = 1;
    for (size_t i = 0; i < tensor->n_dims; i++) {
        if (tensor->dims[i] < 0 || !pf_mul(*count, tensor->dims[i], count))
            return false;
    }
    return true;
}

#endif
