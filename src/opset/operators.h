/* Which operators each opset of the standard domain has. */
#ifndef POOLFIX_OPSET_OPERATORS_H
#define POOLFIX_OPSET_OPERATORS_H

#include <stdint.h>

#include "base/map.h"

enum {
    PF_OLDEST_OPSET = 7, /* that can be raised */
};

/* Fills a map for pf_operator_exists. */
void pf_operators_list(pf_arena *arena, pf_map *operators);
bool pf_operator_exists(const pf_map *operators, const char *op_type, int64_t opset);

/* Whether runtimes that load the opset were seen to lack this operator at it. */
bool pf_operator_lags(const char *op_type, int64_t opset);

#endif
