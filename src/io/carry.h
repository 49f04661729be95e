/* Takes a model's data files along when it is saved to another folder.
 * They are copied: one hard link would make onnx.load reject the original as well. */
#ifndef POOLFIX_IO_CARRY_H
#define POOLFIX_IO_CARRY_H

#include "io/draft.h"
#include "io/external.h"

typedef struct pf_copied_file {
    const pf_data_file *file;
    pf_draft *draft;
    bool replaces_link; /* one that leads to the same bytes */
} pf_copied_file;

typedef struct pf_cargo {
    pf_model *model;
    pf_arena *arena; /* freeing it removes what has not been published */
    PF_VECTOR(pf_copied_file) copies;
} pf_cargo;

/* Drafts the data files that a model at `output` needs and does not yet have beside it.
 * `target` is the file that is really written, if `output` is a link. */
bool pf_cargo_prepare(pf_cargo *cargo, const char *output, const char *target, pf_error *error);
bool pf_cargo_publish(pf_cargo *cargo, pf_error *error);

#endif
