/* A node's parameters by name, whether its opset has them as attributes or as inputs. Inputs are
 * read as far as shape inference knows them. */
#ifndef POOLFIX_OP_READ_H
#define POOLFIX_OP_READ_H

#include "op/schema.h"
#include "shape/infer.h"

/* The input of this name, or NULL. */
pf_value *pf_read_input(const pf_node *node, const char *name);

/* These are false for what only a run can tell, or a call. A list that is left out is empty. A
 * number that is left out is the schema's default; without one, `*number` stays as it is. */
bool pf_read_ints(const pf_node *node, const char *name, pf_arena *arena, pf_ints *ints);
bool pf_read_number(const pf_node *node, const char *name, pf_arena *arena, double *number);

/* An attribute, or else the schema's default, or else 0 or "". */
int64_t pf_read_int(const pf_node *node, const char *name);
float pf_read_float(const pf_node *node, const char *name);
const char *pf_read_string(const pf_node *node, const char *name, pf_arena *arena);

/* Whether `axes` has this axis, counted from either end. */
bool pf_lists_axis(pf_ints axes, size_t axis, size_t rank);

typedef struct pf_pad {
    const int64_t *amounts; /* for every dimension: the begins, then the ends */
    const char *mode;
    bool has_value; /* false if only a run can tell it */
    double value;
} pf_pad;

/* False unless it is a Pad of a tensor of `rank` dimensions, by amounts that are known. */
bool pf_read_pad(const pf_node *node, size_t rank, pf_arena *arena, pf_pad *pad);

#endif
