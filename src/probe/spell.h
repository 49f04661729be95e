/* The notation of the kit's own table. Semicolons part nodes, and each is its operator and then:
 *
 *   x z u      an input: the first, another of its shape, and one of a single channel
 *   _ -        the result of the node before, or else x; and an input that is left out
 *   3 2f       a scalar of int64, and one of float
 *   #1,2 ~3,3  a list of int64, and positive weights of these sizes
 *   axis=1     an attribute that is a number or a word
 *   axes:2,3   a list that is an attribute or an input, as the opset has it */
#ifndef POOLFIX_PROBE_SPELL_H
#define POOLFIX_PROBE_SPELL_H

#include "graph/patch.h"

/* Adds the nodes, and returns the name of the last result. */
const char *pf_spell_nodes(pf_patch *patch, const char *text);

#endif
