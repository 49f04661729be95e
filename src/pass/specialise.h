/* A local function is one body for many calls, but a node in it may take its attributes or its
 * element type from the call. Such calls get copies of the function with those settled. */
#ifndef POOLFIX_PASS_SPECIALISE_H
#define POOLFIX_PASS_SPECIALISE_H

#include "graph/graph.h"

typedef struct pf_specialisation pf_specialisation;

/* Specialises for pools, without marking the model as changed. `*done` is NULL without functions.
 */
bool pf_specialise(pf_model *model, pf_arena *arena, pf_specialisation **done, pf_error *error);

/* The same for the nodes that `matters` picks, with no way back. Of the functions that would need
 * copies, those that nothing calls are dropped. */
typedef bool pf_node_test(const pf_node *node, const void *context);
bool pf_specialise_for_good(pf_model *model, pf_node_test *matters, const void *context,
                            pf_arena *arena, pf_error *error);

/* Call it before each commit: the copies stay only if a function is edited. */
void pf_specialisation_note_edits(pf_specialisation *done, const pf_graph *graph);

/* Puts the original functions and calls back, unless the copies are needed. */
void pf_specialisation_end(pf_specialisation *done, pf_model *model);

#endif
