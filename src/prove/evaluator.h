/* Runs ONNX nodes on an input of which only the shape is known.
 *
 * No tensor is ever computed. A question about one output cell is passed back through the nodes,
 * and the answer is a few boxes of input cells, each with a weight. docs/pools.md has the rest. */
#ifndef POOLFIX_PROVE_EVALUATOR_H
#define POOLFIX_PROVE_EVALUATOR_H

#include "graph/patch.h"
#include "pool/intent.h"
#include "prove/box.h"

typedef struct pf_evaluator pf_evaluator;
typedef struct pf_operation pf_operation;

enum {
    PF_FUEL = 12 * 1000 * 1000 /* the steps that one sweep may visit */
};

/* Bit i stands for dimension i of the pool's input. */
typedef unsigned pf_dim_set;

/* One dimension of a tensor, and how it repeats. But for the `before` first and `after` last cells,
 * each cell is computed as its neighbour is, from input cells that lie `stride` further along the
 * dimension that it `follows`. A dimension that does not come from the input follows none. */
typedef struct pf_tracked_dim {
    int64_t size;
    pf_dim_set follows;
    int64_t stride, before, after;
} pf_tracked_dim;

/* Asks for `weight * value + offset` of each cell of the box, `repeat` times over. */
typedef struct pf_demand {
    pf_box box;
    double weight, offset, repeat;
    double slack; /* the relative rounding error that the weight may have */
    bool normed;  /* an LpPool has been passed */
} pf_demand;

/* Of an Lp norm, `weight` and `constant` are raised to the power p. */
typedef struct pf_summand {
    pf_box box;
    double weight, offset;
} pf_summand;

/* The sum, maximum or norm of all that was asked for. */
typedef struct pf_tally {
    pf_kind kind;
    double p;
    bool numeric; /* the input is the evaluator's example, so there are no terms */
    PF_VECTOR(pf_summand) terms;
    double constant;
    double magnitude; /* of the constants in a sum, which may cancel */
    double slack;
} pf_tally;

typedef struct pf_semantics {
    const char *op_type;
    size_t inputs;   /* how many it needs at least */
    size_t operands; /* how many of the first it computes on; the others are parameters */
    /* Sets the step's shape. It starts with the type and shape of its first operand. */
    bool (*shape)(pf_evaluator *evaluator, pf_operation *step);
    bool (*collect)(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                    pf_tally *tally);
    int variant;
} pf_semantics;

typedef struct pf_taps {
    int64_t kernel, stride, dilation, begin, end;
} pf_taps;

/* The last number that a step gave for the example. */
typedef struct pf_memo {
    size_t example;
    pf_box cell;
    double value;
} pf_memo;

/* One tensor, and the node that computes it. */
struct pf_operation {
    const pf_semantics *rule;
    const Onnx__NodeProto *node; /* NULL for the input and for initializers */
    size_t slot;                 /* which of the node's outputs */
    size_t input_count, depth;
    pf_operation **inputs; /* NULL where one is left out */
    bool sized;            /* it is shaped anew at each size of the input */

    int32_t element;
    size_t rank;
    pf_tracked_dim dims[PF_BOX_DIMS];

    bool symbolic; /* its cells are sums, maxima or norms of input cells */
    /* Set if its cells depend on the input's values in another way, as indices do: the node at
     * fault. They are then known only for an example. */
    const Onnx__NodeProto *by_example;
    bool uniform; /* every cell is `value` */
    double value;

    pf_dim_set lost;          /* where its cells may not repeat as `dims` say */
    pf_dim_set shape_lost;    /* where its shape may not either */
    bool tangled;             /* its cells may not be products of one factor per dimension */
    const pf_operation *base; /* if set, it is made from shifts of `base` along `shifted` alone */
    size_t shifted;
    pf_range shifts; /* their amounts, if those are evenly spaced; else the count is 0 */
    double beyond;   /* what a shift brings in from outside `base` */

    pf_memo *memo;

    union {
        pf_constant constant;
        struct {
            double scale, offset;
        } affine;
        struct {
            double low, high;
        } bounds;
        struct {
            int64_t origin[PF_BOX_DIMS], factor[PF_BOX_DIMS];
            /* Where it takes a fixed run of cells along one dimension: how far in from the start,
             * or else from the end, the run reaches. Otherwise 0. */
            int64_t head, tail;
        } slice;
        struct {
            int64_t begin[PF_BOX_DIMS];
            bool edge;
            double fill;
        } pad;
        struct {
            pf_taps taps[PF_BOX_DIMS]; /* per dimension of the operand */
            bool dropped[PF_BOX_DIMS];
            bool count_pads;
            double p;
        } window;
        struct {
            size_t group[PF_BOX_DIMS], input_group[PF_BOX_DIMS];
        } reshape;
        size_t source[PF_BOX_DIMS]; /* Transpose */
        size_t axis;
    } as;
};

/* An input that is `high` outside the window, `hot` in the hot cells and else `cold`. */
typedef struct pf_example {
    pf_box window, hot_cells[2];
    size_t hot_count;
    double cold, hot, high;
    size_t serial; /* from 1, and new whenever the example is */
} pf_example;

struct pf_evaluator {
    pf_arena *arena;
    const pf_scope *scope;
    const pf_patch *patch; /* may be NULL; its names come before those of the scope */
    pf_map definitions, steps_by_name;
    PF_VECTOR(pf_operation *) steps; /* each after its inputs */

    pf_operation *input;
    pf_dim_set dynamic; /* the dimensions whose size is not given */
    double lowest;      /* no input cell is below it */
    bool quantized;     /* whether rounding to integers is part of what the pool means */
    pf_example example;

    bool met_constant;                 /* a constant has entered a cell, which is then no product */
    const Onnx__NodeProto *overpadded; /* a pool with a pad as large as its window */
    int64_t fuel;                      /* the work that is still allowed */
    int nesting;
    const pf_tracked_dim *size_read; /* the last that a Shape gave out */
    size_t size_reads, size_uses;

    const char *failure;
    bool undecided; /* the failure is a limit of the evaluator, and no fault of the nodes */
};

/* ---- program.c ---- */

pf_evaluator *pf_evaluator_new(const pf_scope *scope, const pf_patch *patch, pf_arena *arena);
/* NULL for an operator that cannot be followed. */
const pf_semantics *pf_semantics_of(const Onnx__NodeProto *node);
pf_operation *pf_operation_add(pf_evaluator *evaluator, const pf_semantics *rule,
                               const Onnx__NodeProto *node, pf_operation *const *inputs,
                               size_t input_count);
void pf_operation_bind(pf_evaluator *evaluator, const char *name, pf_operation *step);
/* The step for a name, with all that it needs. NULL on failure. */
pf_operation *pf_operation_find(pf_evaluator *evaluator, const char *name);
/* Shapes all steps for the sizes that the input's step has now. */
bool pf_evaluator_shape(pf_evaluator *evaluator);

/* Both return false, and name the node if there is one. */
bool pf_refute(pf_evaluator *evaluator, const Onnx__NodeProto *node, const char *format, ...)
    PF_PRINTF(3, 4);
bool pf_give_up(pf_evaluator *evaluator, const Onnx__NodeProto *node, const char *format, ...)
    PF_PRINTF(3, 4);

/* ---- signature.c ---- */

bool pf_check_signature(pf_evaluator *evaluator, const pf_semantics *rule,
                        const Onnx__NodeProto *node);

/* ---- collect.c ---- */

pf_tally pf_tally_start(pf_kind kind, double p, bool numeric);
double pf_tally_number(const pf_tally *tally);
bool pf_spend(pf_evaluator *evaluator, int64_t work);
bool pf_collect(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                pf_tally *tally);
/* Asks for each position along `dim` on its own. */
bool pf_collect_each(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                     size_t dim, pf_tally *tally);
/* For a box that may reach past the operand, where every cell is `fill`. In op_move.c. */
bool pf_collect_padded(pf_evaluator *evaluator, const pf_operation *operand,
                       const pf_demand *request, double fill, pf_tally *tally);
/* Answers for `cells` cells that all hold `value`. */
bool pf_collect_number(const pf_demand *request, double cells, double value, pf_tally *tally);
/* The value of one cell, for the example if it depends on the input. */
bool pf_number(pf_evaluator *evaluator, const pf_operation *step, const pf_box *cell,
               double *value);
/* The first dimension along which the box has several cells, or `rank`. */
size_t pf_first_long_dim(const pf_box *box, size_t rank);

/* ---- parameter.c ---- */

typedef struct pf_numbers {
    size_t count;
    int64_t items[2 * PF_BOX_DIMS];
} pf_numbers;

static inline pf_operation *pf_operation_input(const pf_operation *step, size_t slot)
{
    return slot < step->input_count ? step->inputs[slot] : NULL;
}

/* From the input at `slot`, or else from the attribute, which may be NULL. Empty if absent. */
bool pf_read_list(pf_evaluator *evaluator, pf_operation *step, size_t slot, const char *attribute,
                  pf_numbers *list);
/* The same for "axes", each made non-negative. */
bool pf_read_axes(pf_evaluator *evaluator, pf_operation *step, size_t slot, size_t rank,
                  pf_numbers *axes);
bool pf_read_axis(pf_evaluator *evaluator, const pf_operation *step, int64_t fallback,
                  size_t *axis);
/* Leaves `value` as it is if the input is absent. */
bool pf_read_scalar(pf_evaluator *evaluator, pf_operation *step, size_t slot, double *value);
/* A shape. An entry that is another tensor's size repeats as that dimension does. */
bool pf_read_dims(pf_evaluator *evaluator, pf_operation *step, size_t slot, pf_tracked_dim *dims,
                  size_t *rank);

/* Declares that every cell is `value`, whatever the operands hold. Always true. */
bool pf_make_uniform(pf_operation *step, double value);
pf_tracked_dim pf_dim_plain(int64_t size);
/* Gives a dimension a new size, and cells that do not repeat. */
void pf_dim_scramble(pf_operation *step, pf_tracked_dim *dim, int64_t size);
/* Broadcasts the step's shape against another. */
bool pf_operation_broadcast(pf_evaluator *evaluator, pf_operation *step, const pf_tracked_dim *dims,
                            size_t rank);
/* The request that a broadcast operand gets. */
pf_demand pf_request_of_operand(const pf_operation *step, const pf_operation *operand,
                                const pf_demand *request);

/* ---- The operators. Each list ends with a rule without an op_type. ---- */

#define PF_ALL_OPERANDS SIZE_MAX
extern const pf_semantics pf_source_rules[], pf_move_rules[], pf_reshape_rules[],
    pf_arithmetic_rules[], pf_window_rules[];
extern const pf_semantics pf_input_rule, pf_constant_rule, pf_quantize_rule, pf_dequantize_rule;

#endif
