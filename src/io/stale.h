/* Tells a data file that an earlier save left behind from one that is still in use. */
#ifndef POOLFIX_IO_STALE_H
#define POOLFIX_IO_STALE_H

#include "io/model.h"

/* False if `model`, or a model beside `output` other than that one, needs the file at `path`. */
bool pf_check_stale(const pf_model *model, pf_arena *scratch, const char *path, const char *output,
                    pf_error *error);

#endif
