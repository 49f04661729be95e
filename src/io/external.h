/* Tensors whose bytes are in files beside the model. */
#ifndef POOLFIX_IO_EXTERNAL_H
#define POOLFIX_IO_EXTERNAL_H

#include "io/path.h"
#include "io/source.h"

typedef struct pf_data_file {
    const char *location; /* relative to the model's folder, and confined to it */
    const char *path;     /* resolved; NULL if the file is missing */
    pf_file_status status;
} pf_data_file;

typedef struct pf_external {
    const char *folder;        /* resolved; NULL for a model that has none */
    const char *linked_folder; /* where the model really is, if its file is a link */
    PF_VECTOR(pf_data_file *) files;
    pf_map by_location;
    pf_paths detours; /* folders that must exist, as "sub" must for the location "sub/../w.bin" */
    bool replaces_stale;           /* a save may replace a data file that is in the way */
    const pf_data_file *open_file; /* one at a time, since there may be thousands */
    int *open_fd;
} pf_external;

static inline bool pf_tensor_is_external(const Onnx__TensorProto *tensor)
{
    return tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

/* If the tensor is external, checks its reference and lists its file in `source->external`. */
bool pf_external_register(pf_model *model, const Onnx__TensorProto *tensor, pf_error *error);

/* The number of bytes of a tensor that was registered, and whose file is there. */
uint64_t pf_external_size(const pf_model *model, const Onnx__TensorProto *tensor);

/* These extents last until the next is opened. A missing file is POOLFIX_ERROR_MODEL. */
bool pf_external_open_file(pf_model *model, const pf_data_file *file, pf_extent *contents,
                           pf_error *error);
bool pf_external_open_tensor(pf_model *model, const Onnx__TensorProto *tensor, pf_extent *bytes,
                             pf_error *error);

#endif
