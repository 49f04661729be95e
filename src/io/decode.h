/* Fills protobuf-c's structs from a model's source, in one pass driven by their descriptors.
 *
 * protobuf-c's own unpacker needs the weights in memory, cuts a string at a NUL, loses fields when
 * a message comes in two parts, recurses without limit, and cannot say where a file is damaged. */
#ifndef POOLFIX_IO_DECODE_H
#define POOLFIX_IO_DECODE_H

#include "io/model.h"

typedef PF_VECTOR(Onnx__TensorProto *) pf_tensor_list;

/* Sets `model->proto`, and lists its tensors in `scratch`. */
bool pf_decode(pf_model *model, pf_arena *scratch, pf_tensor_list *tensors, pf_error *error);

#endif
