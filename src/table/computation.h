/* One node that is being computed, for compute.c and moves.c. */
#ifndef POOLFIX_TABLE_COMPUTATION_H
#define POOLFIX_TABLE_COMPUTATION_H

#include <math.h>

#include "shape/step.h"
#include "table/array.h"

typedef struct pf_computation {
    const Onnx__NodeProto *node;
    const pf_array *const *inputs;
    pf_array *result;
    pf_arena *arena;
    const struct pf_operation *operation;
} pf_computation;

typedef struct pf_operation {
    const char *op_type;
    size_t inputs; /* that it cannot do without */
    bool (*run)(const pf_computation *self);
    bool is_formula;
    double (*unary)(double);
    double (*binary)(double, double);
} pf_operation;

static inline const pf_array *pf_operand_at(const pf_computation *self, size_t slot)
{
    return slot < self->node->n_input ? self->inputs[slot] : NULL;
}

static inline int64_t pf_whole(double value)
{
    return value > -0x1p40 ? (int64_t)fmin(value, 0x1p40) : -((int64_t)1 << 40);
}

static inline int64_t pf_listed_item(const pf_computation *self, const char *name, size_t slot,
                                     size_t index, int64_t fallback)
{
    pf_ints listed = pf_attribute_ints(self->node, name);
    const pf_array *given = pf_operand_at(self, slot);
    if (index < listed.count)
        return listed.items[index];
    return given && index < given->count ? pf_whole(given->cells[index]) : fallback;
}

/* moves.c */
bool pf_run_copy(const pf_computation *self);
bool pf_run_repeat(const pf_computation *self);
bool pf_run_resize(const pf_computation *self);
bool pf_run_transpose(const pf_computation *self);
bool pf_run_slice(const pf_computation *self);
bool pf_run_gather(const pf_computation *self);
bool pf_run_gather_rows(const pf_computation *self);
bool pf_run_scatter_rows(const pf_computation *self);
bool pf_run_concat(const pf_computation *self);

#endif
