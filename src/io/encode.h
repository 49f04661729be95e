/* Turns a model into the pieces of its file: encoded structure, and spans of the input.
 *
 * The bytes are those of protobuf-c's packer. That one measures a message again for each level
 * above it, which on a large graph took longer than finding and fixing the pools. */
#ifndef POOLFIX_IO_ENCODE_H
#define POOLFIX_IO_ENCODE_H

#include "io/extent.h"
#include "io/model.h"

typedef struct pf_piece {
    struct pf_piece *next;
    pf_extent bytes;
    bool weights;
    const Onnx__TensorProto *external; /* if set, `bytes` has only the size of its data */
} pf_piece;

typedef struct pf_encoding {
    pf_piece *first;
    uint64_t size;
} pf_encoding;

/* An unchanged model is its input again: in one piece, or `split` around its weights. */
pf_encoding pf_encode(const pf_model *model, bool split, pf_arena *arena);

#endif
