/* Runs a small graph on made-up inputs. */
#ifndef POOLFIX_TABLE_SAMPLE_H
#define POOLFIX_TABLE_SAMPLE_H

#include "table/array.h"

/* A value of the main graph. Each input's cells follow from its name and the seed. NULL if a size
 * is dynamic or large, or the evaluator lacks an operator. */
const pf_array *pf_evaluate_sample(const pf_value *value, uint64_t seed, pf_arena *arena);

#endif
