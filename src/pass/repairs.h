/* What the passes over sizes share. */
#ifndef POOLFIX_PASS_REPAIRS_H
#define POOLFIX_PASS_REPAIRS_H

#include "pass/pass.h"
#include "reshape/plan.h"

/* ---- repairs.c ---- */

/* By node id, whether --keep names it. NULL, with an error, for a name that no node has. */
bool *pf_kept_nodes(const pf_run *run, pf_error *error);

/* Plans the repairs for these new shapes, or for leaks if `requests` is NULL. NULL for an error. */
pf_plan *pf_plan_for(pf_run *run, const pf_requests *requests, pf_error *error);

typedef enum pf_progress {
    PF_REPAIRED,
    PF_UNSETTLED, /* some repair is a guess that the options do not allow */
    PF_BLOCKED,
} pf_progress;

/* Reports a plan's repairs and makes all that can be made, guesses included. Unless the result is
 * PF_REPAIRED, the caller takes them back or refuses the model. */
pf_progress pf_carry_out(pf_run *run, pf_plan *plan, pf_code code, pf_harm_check harm_check);

/* The first node whose constants the plan changes, or NULL. */
const pf_node *pf_first_edited(const pf_plan *plan);

/* A point to return to. The run is freshly analysed there, and not again before pf_take_back. */
typedef struct pf_checkpoint {
    size_t findings, pools_rewritten;
    bool changed;
} pf_checkpoint;

pf_checkpoint pf_checkpoint_of(const pf_run *run);
/* Whether a node has been changed since the last analysis. */
bool pf_has_edits(const pf_run *run);
/* Forgets the changes, and analyses anew. Their findings stay, as not fixed. */
bool pf_take_back(pf_run *run, pf_checkpoint start, pf_progress progress, pf_error *error);

/* ---- leaks.c ---- */

/* Whether a pool has a window too many, and some node could hold its size. */
bool pf_may_leak(const pf_run *run);

/* Repairs the constants into which a wrongly declared pool output has leaked, all or none. */
bool pf_repair_leaks(pf_run *run, pf_progress *progress, pf_error *error);

/* Keeps the window too many in each pool that has one, since later nodes rely on it. */
void pf_hold_miscounted_pools(pf_run *run);

/* ---- reshape.c ---- */

/* An input that is taken at its traced shape for now, and the shape that it declares. */
typedef struct pf_traced_input {
    Onnx__ValueInfoProto *info;
    Onnx__TensorShapeProto *declared; /* may be NULL */
    Onnx__TensorShapeProto *assumed;
} pf_traced_input;

typedef PF_VECTOR(pf_traced_input) pf_traced_inputs;

bool pf_read_requests(pf_run *run, const pf_words *shapes, pf_requests *requests, pf_error *error);
void pf_restore_inputs(const pf_traced_inputs *traced);

/* Writes the adaptive pools anew whose output size the file gives for a dynamic axis. At a static
 * size one that is computed, or None, would pass for a number. */
bool pf_pin_dynamic_pools(pf_run *run, pf_error *error);

/* Takes the model from the traced shapes to those that it declares. */
bool pf_refit(pf_run *run, const pf_traced_inputs *traced, pf_error *error);

/* Takes the model to the options' input shapes, or refuses it. */
bool pf_reshape(pf_run *run, const pf_traced_inputs *traced, pf_error *error);

/* ---- review.c ---- */

/* Reports the nodes that cannot run, with `when` for the size. Sets `*any`. */
bool pf_report_conflicts(pf_run *run, const char *when, const char *hint, bool *any,
                         pf_error *error);

/* Reports dynamic axes that work at one size or a few. `*certain` is set for an error. */
bool pf_report_limit(pf_run *run, const char *hint, bool *certain, pf_error *error);

/* Reports the numbers that may be a traced size on an axis that varies. */
bool pf_report_suspects(pf_run *run, pf_error *error);

/* A runtime that keeps the window too many may agree with a formula that counts it, or make up for
 * a number that is rounded wrongly. */
void pf_hold_unsteady_pools(pf_run *run, const pf_node *unrepaired);

/* Reports pads that the exporter may have rounded wrongly. */
bool pf_report_misrounded_pads(pf_run *run, pf_error *error);

#endif
