/* A loaded model: its protobuf structs, with large payloads left in the file as spans. */
#ifndef POOLFIX_IO_MODEL_H
#define POOLFIX_IO_MODEL_H

#include "base/arena.h"
#include "base/vector.h"
#include "onnx.pb-c.h"

struct poolfix_model {
    pf_arena *arena; /* a root arena; it holds this struct, and all that is put into `proto` */
    Onnx__ModelProto *proto;
    const char *name; /* the file, for messages */
    bool changed;     /* whoever edits `proto` sets it; while false, saving copies the input */
    bool abandoned;   /* a command stopped halfway, so the model must not be saved */
    PF_VECTOR(const char *) missing_data_files; /* external data that is named but absent */
    struct pf_source *source;
    bool (*cancelled)(void *context); /* asked while saving; may be NULL */
    void *cancel_context;
};
typedef struct poolfix_model pf_model;

/* False if the file has changed since it was opened, or a tensor in it could not be read. */
bool pf_model_check_input(const pf_model *model, pf_error *error);

#endif
