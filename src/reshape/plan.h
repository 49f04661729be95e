/* Finds the constants that hold a traced size, and what each should hold instead.
 *
 * The sizes that change become variables, with their traced values as examples. Inference then
 * gives each size in the graph as an expression, which can be read at the old size and the new. */
#ifndef POOLFIX_RESHAPE_PLAN_H
#define POOLFIX_RESHAPE_PLAN_H

#include "graph/patch.h"
#include "recognise/site.h"
#include "reshape/request.h"
#include "shape/step.h"

typedef enum pf_verdict {
    PF_FORCED,  /* the graph leaves no other answer */
    PF_GUESSED, /* plausible; without edits, the guess is that the constant is meant literally */
    PF_BEYOND_REPAIR,
} pf_verdict;

typedef enum pf_edit_kind {
    PF_EDIT_LIST,       /* of int64: the input in `slot`, or the attribute named by `role` */
    PF_EDIT_NUMBER,     /* one number, of the type and rank of the input that it replaces */
    PF_EDIT_RECIPROCAL, /* one over that number */
    PF_EDIT_EXPAND,     /* the input is expanded to this shape */
    PF_EDIT_SCALES,     /* the scales that take `scaled` to these sizes */
    PF_EDIT_TABLE,      /* the input is this table, rebuilt */
} pf_edit_kind;

typedef struct pf_edit {
    pf_edit_kind kind;
    const char *role;
    size_t slot;
    int32_t element;
    size_t rank;
    Onnx__TensorProto *seed; /* what is expanded, if not the input itself */
    const struct pf_table *table;
    pf_dim scaled[PF_MAX_RANK];
    pf_list was, now; /* in a finished plan, both at the new size */
} pf_edit;

static inline bool pf_edit_is_one_number(const pf_edit *edit)
{
    return edit->kind == PF_EDIT_NUMBER || edit->kind == PF_EDIT_RECIPROCAL;
}

typedef struct pf_repair {
    pf_node *node;
    pf_verdict verdict;
    const char *problem; /* names the constant */
    const char *reason;  /* for a guess: what it is taken to be */
    bool is_spelling;    /* the node is right, and only gets a plainer spelling */
    PF_VECTOR(pf_edit *) edits;
    pf_site *site; /* not NULL if this pool is to get `intent` */
    pf_intent intent;
} pf_repair;

/* What a variable stands for. */
typedef struct pf_quantity {
    pf_dim variable;
    const pf_value *value; /* it is the size of this value on `axis` */
    size_t axis;
    const char *name;
    bool traced;   /* the file fixed it, so constants may hold it */
    pf_dim target; /* its new size, or an unknown of its own that is read at run time */

    /* A hole stands for a number in a constant, until the graph forces it or a guess fills it. */
    bool is_hole, is_bound;
    bool never_broadcast; /* it must equal the other operand's size, even where both were 1 */
    bool only_whole;      /* it is not to make up for the rest of a sum */
    pf_dim binding, filling;
} pf_quantity;

typedef struct pf_plan {
    pf_algebra algebra;
    PF_VECTOR(pf_quantity *) quantities; /* by the id of a variable's term, and of its target's */
    PF_VECTOR(pf_repair *) repairs;
    const char *origin; /* the traced sizes, in words */
    /* The first node whose operands agree at some of the new sizes only, and how. */
    const pf_node *constrained;
    const char *constraint;
} pf_plan;

typedef struct pf_task {
    pf_graph *graph; /* with its types inferred; they are the same afterwards */
    const pf_sites *sites;
    const bool *kept; /* by node id: its constants are meant literally */
    /* NULL to look for leaks instead: sizes that an exporter took from ONNX's count of windows. */
    const pf_requests *requests;
    poolfix_resampling resampling;
    bool ends_in_reshape; /* after which nothing will show what a number may have been */
} pf_task;

/* A quick look that spares plain networks the search for leaks. */
bool pf_may_hold_leaks(const pf_graph *graph, const pf_sites *sites);

/* The plan lives in the graph's arena. NULL for an error. */
pf_plan *pf_plan_repairs(const pf_task *task, pf_error *error);

/* The same for sizes that a dynamic export computes wrongly as it runs. The inputs count with the
 * shapes that they declare, whatever their types, and the task's requests are ignored. */
pf_plan *pf_plan_arithmetic(const pf_task *task, pf_error *error);

/* Whether runtimes, or dynamo's formula, may give the pool another size than PyTorch does. */
bool pf_has_unsteady_size(const pf_site *site);

/* NULL unless the term is a variable or a target. */
pf_quantity *pf_quantity_of(const pf_plan *plan, const pf_term *term);
void pf_register_quantity(pf_plan *plan, const pf_term *term, pf_quantity *quantity);

/* Such as "(H+1)/2", and "[1,4,H,W]". */
const char *pf_dim_text(const pf_plan *plan, pf_dim dim);
const char *pf_list_text(const pf_plan *plan, const pf_list *list);
/* What a repair does, such as "sizes=[1,4,H,W]". */
const char *pf_repair_text(const pf_plan *plan, const pf_repair *repair);

/* Builds the patch with a repair's edits, of which it has some. False if they cannot be written at
 * that node. `written` remembers the arithmetic that earlier patches added. It starts out zeroed,
 * and is zeroed again when a patch is dropped. */
bool pf_repair_write(pf_plan *plan, const pf_repair *repair, pf_map *written, pf_patch *patch);

#endif
