/* Draws one axis of a pool: its cells, PyTorch's windows, and those of runtimes that differ. */
#ifndef POOLFIX_REPORT_PICTURE_H
#define POOLFIX_REPORT_PICTURE_H

#include "target/set.h"

/* Compares only `targets`, which must be none unless the site is one pooling node. */
void pf_draw_axis(const pf_pool *pool, size_t axis, const pf_query *query, pf_targets targets,
                  pf_text *text);

/* What the marks mean. */
extern const char pf_picture_legend[];

#endif
