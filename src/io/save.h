/* Writes a model out. All that these hold, drafts included, is released with `scratch`. */
#ifndef POOLFIX_IO_SAVE_H
#define POOLFIX_IO_SAVE_H

#include "io/model.h"

bool pf_model_save(pf_model *model, pf_arena *scratch, const char *path, pf_error *error);
/* Writes the model and its tail, both or neither. */
bool pf_model_save_with_tail(pf_model *model, pf_arena *scratch, const char *path,
                             const char *tail_path, pf_error *error);
bool pf_model_save_fd(pf_model *model, pf_arena *scratch, int fd, pf_error *error);
/* The caller frees `*bytes`. */
bool pf_model_save_bytes(pf_model *model, pf_arena *scratch, void **bytes, size_t *size,
                         pf_error *error);

#endif
