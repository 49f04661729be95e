/* Finds the pools of a model, however its exporter wrote them. */
#ifndef POOLFIX_RECOGNISE_RECOGNISE_H
#define POOLFIX_RECOGNISE_RECOGNISE_H

#include "recognise/site.h"

/* Infers shapes, finds the sites of all scopes in node order, and sets `pool` on their outputs.
 * Afterwards every shape follows from the intents. Fails on a pool that is not valid ONNX. */
bool pf_recognise(pf_graph *graph, bool guess, pf_sites *sites, pf_error *error);

#endif
