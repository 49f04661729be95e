/* Draws one axis of a pool: its cells, PyTorch's windows, and those of runtimes that differ. */
#ifndef POOLFIX_REPORT_PICTURE_H
#define POOLFIX_REPORT_PICTURE_H

#include "recognise/site.h"

/* Compares only `targets`, which must be none unless the site is one pooling node. */
void pf_draw_axis(const pf_site *site, size_t axis, pf_target_set targets,
                  const pf_model_facts *facts, pf_text *text);

/* What the marks mean. */
extern const char pf_picture_legend[];

#endif
