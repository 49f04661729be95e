/* Lists the nodes of a model as a target's conditions see them, for whoever writes cures. */
#ifndef POOLFIX_REPORT_NODES_H
#define POOLFIX_REPORT_NODES_H

#include "report/render.h"

/* JSON. The graph must have its types, and stays as it is. `users` may be NULL. */
const char *pf_nodes_as_json(const pf_graph *graph, const pf_rule_files *users, bool with_mends,
                             pf_renderer *renderer);

#endif
