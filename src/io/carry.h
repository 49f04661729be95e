/* Takes a model's data files along when it is saved to another folder.
 * They are copied: one hard link would make onnx.load reject the original as well. */
#ifndef POOLFIX_IO_CARRY_H
#define POOLFIX_IO_CARRY_H

#include "io/external.h"
#include "io/output.h"

typedef struct pf_copied_file {
    const pf_data_file *file;
    pf_output *draft;
    bool replaces; /* a link that leads to the same bytes, or a stale file */
} pf_copied_file;

typedef struct pf_weight_files {
    pf_model *model;
    pf_arena *arena; /* freeing it removes what has not been published */
    const char *output;
    const char *target; /* the file that is really written, if `output` is a link */
    PF_VECTOR(pf_copied_file) copies;
    bool outdates_target; /* a stale file is among those replaced */
    bool published;
} pf_weight_files;

/* Drafts the data files that a model at `output` needs and does not yet have beside it. */
bool pf_weight_files_prepare(pf_weight_files *weights, pf_error *error);
bool pf_weight_files_publish(pf_weight_files *weights, pf_error *error);

#endif
