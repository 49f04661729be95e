/* A loaded model: its protobuf structs, with large payloads left in the file as spans.
 *
 * Two things differ from what protobuf-c would unpack. Equal attributes without a tensor or graph
 * are one struct, and so are equal types in `value_info`: replace them, never edit them. And a
 * node's metadata stays undecoded among its unknown fields, for pf_node_metadata to read. */
#ifndef POOLFIX_IO_MODEL_H
#define POOLFIX_IO_MODEL_H

#include "base/arena.h"
#include "base/vector.h"
#include "onnx.pb-c.h"

enum {
    PF_NODE_METADATA_FIELD = 9
};

struct poolfix_model {
    pf_arena *arena; /* a root arena; it holds this struct, and all that is put into `proto` */
    Onnx__ModelProto *proto;
    const char *name;  /* the file, for messages */
    bool changed;      /* whoever edits `proto` sets it; while false, saving copies the input */
    bool abandoned;    /* a command stopped halfway, so the model must not be saved */
    bool inlines_data; /* saving moves external data into the file */
    bool is_tail;      /* of another model, whose arena and source it shares */
    struct poolfix_model *tail;                 /* what was cut off, or NULL */
    PF_VECTOR(const char *) missing_data_files; /* external data that is named but absent */
    struct pf_source *source;
    bool (*cancelled)(void *context); /* asked while saving; may be NULL */
    void *cancel_context;
};
typedef struct poolfix_model pf_model;

/* A failing disk must not pass for a tensor whose values are merely unknown. */
void pf_model_note_failure(pf_model *model, const pf_error *error);

/* False if the file has changed since it was opened, or a tensor in it could not be read. */
bool pf_model_check_input(const pf_model *model, pf_error *error);

#endif
