/* The state of a plan in the making, shared by the files of this folder.
 *
 * The graph is inferred in rounds. Before each node an examiner opens a hole for every number that
 * may be a traced size. Where a later node needs two sizes to be equal, that binds a hole. When a
 * round binds no more, a final one fills the rest with guesses and records the repairs. */
#ifndef POOLFIX_RESHAPE_SOLVER_H
#define POOLFIX_RESHAPE_SOLVER_H

#include <inttypes.h>

#include "reshape/plan.h"
#include "table/table.h"

typedef struct pf_sum {
    pf_dim cells;          /* how many went into each of the result's */
    pf_dim earlier_cells;  /* the same for a sum before that one, as in x.sum(3).sum(2) */
    const pf_type *source; /* the tensor that those were in */
} pf_sum;

/* What is noted about a value in the final round. */
typedef struct pf_notes {
    const pf_sum *sum;     /* that it comes from, if the number of its cells varies */
    bool loose;            /* it has a size that inference cannot follow, and that may change */
    bool free_of_data;     /* it is made of constants and sizes alone; noted in every round */
    bool doubtful;         /* and may keep a traced size, even where its shape follows */
    bool may_overrun;      /* or picks by indices that follow the size from what does not */
    uint32_t dropped_uses; /* that have a rebuilt table instead */
} pf_notes;

/* What is noted about the node at hand. */
typedef struct pf_turn {
    pf_repair repair;
    bool reported;             /* even if no edit changes anything */
    bool rewritten;            /* its edits are made even if their numbers stay */
    bool resized[PF_MAX_RANK]; /* the axes on which `sizes` overrides the first output */
    pf_dim sizes[PF_MAX_RANK]; /* comes last, and is not cleared for the next node */
} pf_turn;

typedef struct pf_solver {
    const pf_task *task;
    pf_plan *plan;
    pf_algebra *algebra;
    pf_arena *arena;
    bool final, progressed;
    bool leaks; /* only exact matches count, and what is not understood is left alone */

    const pf_type **old_types, **input_types; /* by value id */
    const bool *from_input;                   /* by value id; the other values are constant */
    pf_notes *notes;                          /* by value id */
    pf_site **site_of;                        /* by node id */
    size_t *visits;                           /* by node id, in this round */
    pf_repair **repair_of;                    /* by node id */

    pf_map variables;      /* by node, visit and index, so that each round finds the same ones */
    size_t clock;          /* numbers the variables in the order of their nodes */
    size_t cells_read;     /* of large constants */
    size_t cells_computed; /* for tables */
    pf_map examiners;
    pf_map data_holes; /* by variable: those that were opened at nodes with data */
    size_t holes_noted;
    pf_map tables;   /* that were read, by value and shape */
    pf_map literals; /* so far: the axes of pools whose kernel is one, and round factors */
    PF_VECTOR(pf_quantity *) holes;
    pf_map factors, summands; /* from a size to the pf_list that it was made of, in order */
    pf_values inputs, seen;   /* with a size that varies, in order */

    pf_step *step;
    pf_turn turn;
    pf_quantity *opened[PF_MAX_LIST]; /* its holes, by index */
} pf_solver;

/* observe.c */
bool pf_run_round(pf_solver *solver, pf_error *error);

/* quantity.c */

pf_quantity *pf_quantity_new(pf_solver *solver, int64_t example);
/* The variable with this index at the node at hand, made on first use. */
pf_quantity *pf_quantity_at(pf_solver *solver, size_t index, int64_t example);
/* `size` is 0 where it is known only at run time. */
void pf_quantity_aim(pf_solver *solver, pf_quantity *quantity, const pf_value *value, size_t axis,
                     int64_t size);
/* A size as it will be, and whether that differs from what it was. */
pf_dim pf_at_new_size(pf_solver *solver, pf_dim dim);
bool pf_changes(pf_solver *solver, pf_dim dim);
bool pf_type_changes(pf_solver *solver, const pf_type *type);
/* Whether it follows from axes that the file fixed, and from no other. */
bool pf_was_fixed(pf_solver *solver, pf_dim dim);
/* At the new size, or at one of a run of sizes where that is dynamic. */
bool pf_turns_negative(pf_solver *solver, pf_dim dim);
/* A size as it was, or -1 if that is unknown. */
int64_t pf_traced(pf_dim dim);

/* Opens a hole. True, with `*size` set, unless the time has come to guess; then call pf_fill_hole.
 */
bool pf_settled(pf_solver *solver, size_t index, int64_t example, pf_dim *size);
pf_dim pf_fill_hole(pf_solver *solver, size_t index, pf_dim size);
/* Takes note that two sizes are equal. */
void pf_bind(pf_solver *solver, pf_dim left, pf_dim right, bool broadcast);

/* turn.c: what an examiner makes of the node at hand. */

/* Replaces a list for inference, and records the edit. */
pf_edit *pf_edit_list(pf_solver *solver, const char *role, size_t slot, const pf_list *was,
                      const pf_list *now);
pf_edit *pf_edit_number(pf_solver *solver, const char *role, size_t slot, int64_t was, pf_dim now);
void pf_set_size(pf_solver *solver, size_t axis, pf_dim size);
/* Marks the repair as a guess if `size` changes, and returns `size`. */
pf_dim pf_guess(pf_solver *solver, pf_dim size, const char *format, ...) PF_PRINTF(3, 4);
/* Guesses that a number is literal, though `beside` changes. */
void pf_guess_literal(pf_solver *solver, pf_dim beside, const char *format, ...) PF_PRINTF(3, 4);
void pf_refuse(pf_solver *solver, const char *format, ...) PF_PRINTF(2, 3);
void pf_finish_turn(pf_solver *solver);

bool pf_is_kept(const pf_solver *solver, const pf_node *node);
bool pf_is_constant_input(const pf_solver *solver, size_t slot);
bool pf_is_loose_input(const pf_solver *solver, size_t slot);
const pf_type *pf_old_type(const pf_solver *solver, const pf_value *value);

/* seen.c: the sizes of earlier tensors, as candidates for a guess. */

void pf_see(pf_solver *solver, pf_value *value, const pf_type *type);
/* A tensor that had `sizes` on all `open` axes, counted from the end. Inputs come first, then the
 * latest. Sets those axes of `found`. */
const pf_value *pf_find_shape(const pf_solver *solver, const pf_list *sizes, const bool *open,
                              pf_list *found);
/* A tensor that had this size on the like of `axis`, or on any axis if `rank` is 0. */
const pf_value *pf_find_size(const pf_solver *solver, int64_t size, size_t axis, size_t rank,
                             pf_dim *found);
/* The product of some tensor's last two sizes that was `area`, or else 0. */
pf_dim pf_find_area(pf_solver *solver, int64_t area);
void pf_remember_parts(pf_solver *solver, pf_map *map, pf_dim whole, const pf_list *parts);
const pf_list *pf_parts_of(const pf_map *map, pf_dim whole);

/* table_places.c */

/* Whether the places along an axis change, even if their number does not. */
bool pf_places_move(pf_solver *solver, pf_dim size);
bool pf_is_batch(const pf_solver *solver, pf_dim size);

/* How a table may list the places of a flattened axis. */
typedef enum pf_layout {
    PF_LAYOUT_AS_DATA,
    PF_LAYOUT_AS_MAP,     /* as a feature map of that area, where the data was cut otherwise */
    PF_LAYOUT_TRANSPOSED, /* by columns, where the data goes by rows */
    PF_LAYOUT_FLAT,       /* by a single count */
    PF_LAYOUT_COUNT,
} pf_layout;

/* Gives a table of this shape its levels and their indices. */
bool pf_lay_out_table(pf_solver *solver, const pf_list *shape, pf_layout layout, pf_table *table,
                      pf_arena *arena);

/* table_notes.c */

bool pf_is_free_of_data(const pf_solver *solver, const pf_value *value);
/* As pf_remember_parts, but a node that only makes a table leaves what the data has shown. */
void pf_note_places(pf_solver *solver, pf_map *map, pf_dim whole, const pf_list *parts);
/* Whether the node at hand only makes a table, and this size ends in a hole of the data's. */
bool pf_table_would_settle(const pf_solver *solver, pf_dim size);

/* table_uses.c */

/* Rebuilds an operand for the sizes `wanted`, counted from the last axis, if it is a table that
 * needs it and follows a rule. A `doubt` makes that a guess. */
bool pf_rebuild_operand(pf_solver *solver, size_t slot, const pf_type *wanted, bool broadcasts,
                        const char *doubt);
/* Whether a stored operand may list sizes of anchors, for places of `wanted` that move. */
bool pf_may_list_anchors(pf_solver *solver, size_t slot, const pf_type *wanted);
/* After the final round: rebuilds tables that are outputs, and drops the repairs of dead nodes. */
void pf_finish_tables(pf_solver *solver);

/* table_sides.c: rebuilds an operand that lists the sides of feature maps. */
bool pf_rebuild_sides(pf_solver *solver, size_t slot);

/* table_shifts.c: makes a Reshape of a Gather that takes every cell in order. */
bool pf_restores_shape(pf_solver *solver, pf_step *step);

/* examiners.c */
typedef void pf_examiner(pf_solver *solver, pf_step *step);
pf_map pf_index_examiners(pf_arena *arena);
/* NULL for an operator that holds no size. */
pf_examiner *pf_examiner_of(const pf_map *examiners, const char *op_type);
bool pf_meets_tables(pf_examiner *examine);
/* An observer's `settle`. Most of a network never sees a leaked size, and keeps its types. */
bool pf_keep_types(void *context, pf_node *node);

/* The examiners, by file. */
/* targets.c */
pf_examiner pf_examine_resize, pf_examine_target, pf_examine_expand, pf_examine_grid,
    pf_doubt_fixed_image;
/* stretch.c */
pf_examiner pf_examine_concat, pf_examine_broadcast, pf_examine_recurrent;
/* regroup.c */
pf_examiner pf_examine_reshape, pf_examine_flatten, pf_examine_squeeze;
/* bounds.c */
pf_examiner pf_examine_slice, pf_examine_split, pf_examine_gather, pf_examine_index_table,
    pf_examine_top_k, pf_examine_suppression;
/* padding.c */
pf_examiner pf_examine_pad, pf_examine_conv, pf_examine_conv_transpose;
/* kernels.c */
pf_examiner pf_examine_pool;
/* scalars.c */
pf_examiner pf_examine_arithmetic, pf_note_sums;

/* table_uses.c */
pf_examiner pf_examine_sampling, pf_examine_lookup, pf_examine_projection;
/* table_notes.c */
pf_examiner pf_note_tables;
/* table_shifts.c */
pf_examiner pf_examine_shift;

/* regroup.c: in the order of their axes. Just the size itself, unless it is a product. */
pf_list pf_factors_of(const pf_solver *solver, pf_dim size);
/* kernels.c: false if the kernel is literal whatever size the exporter believed in. */
bool pf_kernel_may_be_computed(const pf_site *site);
/* padding.c: whether these are the pads that SAME_UPPER gives a window at this size. */
bool pf_pads_are_same(const pf_axis *window, int64_t size);

#endif
