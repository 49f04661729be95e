/* The passes, and the state that they share during one command. */
#ifndef POOLFIX_PASS_PASS_H
#define POOLFIX_PASS_PASS_H

#include "cut/cut.h"
#include "legalise/legaliser.h"
#include "pass/options.h"

typedef struct pf_run {
    pf_model *model;
    const pf_options *options;
    pf_report *report;
    pf_arena *arena; /* freed when the command ends */
    bool rehearsal;  /* the passes work on a copy, and the report is about the model as it stays */
    bool mends_nothing; /* for verify: the fixed model may have been made for other targets */

    /* Set by pf_pass_analyse. */
    pf_graph *graph;
    pf_sites sites;
    struct pf_specialisation *specialisation;

    bool axes_are_dynamos; /* set with a traced shape: dynamo itself made those axes dynamic */
    bool computes_tables;  /* set by pf_pass_reshape, for a dynamic size */

    pf_snapshot unfitted; /* set by pf_pass_tail: the model before any change for a target */

    /* Set by pf_pass_select_targets. */
    pf_target_set targets, outsiders;
    pf_target_set chosen;  /* the target set, with the targets that it later leaves out */
    bool *refuses_input;   /* by target of those: for its opset or IR version */
    pf_target_set loaders; /* the unnamed targets that load the input; see pf_note_loaders */
    int64_t min_opset, max_opset, max_ir_version; /* what the named targets need; 0 for no limit */

    pf_findings
        of_tail; /* they wait, since an error in the report would hold back the front's mends */
    pf_findings of_trial; /* for the legaliser */
    pf_curing *curing;    /* set by pf_pass_operators */
} pf_run;

/* A pass returns false for an error. To refuse the model it sets report->refused, which ends the
 * pipeline too. */

/* Raises the opset as the options ask. It works on an index of its own. */
bool pf_pass_raise_opset(pf_run *run, pf_error *error);

/* Indexes the model, infers shapes and recognises pools. Called again, it commits what was patched
 * and starts afresh; the earlier index stays readable. */
bool pf_pass_analyse(pf_run *run, pf_error *error);
/* Puts each node after those that it reads from. */
bool pf_pass_sort_nodes(pf_run *run, pf_error *error);
/* Mends the nodes outside pools, and reports the faults that stay. */
bool pf_pass_operators(pf_run *run, pf_error *error);

/* Reports the clauses of the user's target files that can never match. */
bool pf_pass_dead_clauses(pf_run *run, pf_error *error);
/* Chooses the targets. It runs first. */
bool pf_pass_select_targets(pf_run *run, pf_error *error);
/* Once the sizes are settled: allows mends, and sets the limits that the named targets need. */
bool pf_pass_needs(pf_run *run, pf_error *error);
/* Right after the sizes: meets those needs and moves the opset, as far as that is safe. */
bool pf_pass_accommodate(pf_run *run, pf_error *error);
/* By target: why it refuses the model as it stands, or NULL. `*nodes` gets the nodes at fault. */
const char **pf_find_objections(const pf_run *run, const pf_target_set *targets,
                                const pf_node ***nodes, pf_error *error);
/* Leaves out the targets that cannot load the opset and IR version, once those are settled. */
bool pf_pass_admit_targets(pf_run *run, pf_error *error);
/* Before a change that may leave targets behind, finds those that load the model. */
bool pf_note_loaders(pf_run *run, pf_error *error);
/* Warns of the targets that loaded the input, and that a change which was asked for has lost. */
bool pf_pass_left_behind(pf_run *run, pf_error *error);

/* Repairs leaked sizes and those of the traced shapes, and reports what stays baked in. It may set
 * `held` on a site. */
bool pf_pass_sizes(pf_run *run, pf_error *error);

/* Sets the options' input shapes and repairs baked sizes. It leaves the run analysed anew. */
bool pf_pass_reshape(pf_run *run, pf_error *error);

/* Refuses a model that computes its tables, if a named target has been found to fail on it. */
bool pf_pass_computed_tables(pf_run *run, pf_error *error);

pf_legaliser pf_run_legaliser(pf_run *run);

/* Rewrites the site so that its record keeps the intent through a change of size. */
bool pf_pass_pin_site(pf_run *run, const pf_site *site);

/* Drops the import of PyTorch's own operators once the last of them has been replaced. */
bool pf_pass_imports(pf_run *run, pf_error *error);

/* Reports the inputs and outputs of the model that a named target cannot pass, and keeps those
 * inputs that it would drop. */
bool pf_pass_ports(pf_run *run, pf_error *error);
/* Whether this input of the model is a scalar that a named target cannot be fed. */
bool pf_is_refused_scalar(const pf_run *run, const pf_value *input);
/* An error of the form "TARGETS FAULT 'PORT'". */
pf_finding *pf_report_port(pf_report *report, const pf_targets *targets, pf_outcome outcome,
                           const char *fault, const pf_value *port);

bool pf_pass_scalar_inputs(pf_run *run, pf_error *error);

/* Moves external data into the model for a named target that cannot read it. */
bool pf_pass_external_data(pf_run *run, pf_error *error);

/* Reports each Dropout and BatchNormalization that trains. It comes after the sizes, which take any
 * error for one of theirs. */
bool pf_pass_training(pf_run *run, pf_error *error);

/* Reports a quantization scale that is not finite. */
bool pf_pass_scales(pf_run *run, pf_error *error);

/* Corrects the declared shapes downstream of pools. */
bool pf_pass_declared_shapes(pf_run *run, pf_error *error);

/* Declares the static shapes that the file leaves out, for a named target that needs them. */
bool pf_pass_undeclared_shapes(pf_run *run, pf_error *error);

/* Once the sizes are settled, and if the options ask: leaves only the front in the model. */
bool pf_pass_tail(pf_run *run, pf_error *error);
/* Reports what was found in the tail. */
bool pf_pass_tail_findings(pf_run *run, pf_error *error);
/* Counts the nodes that stay on the CPU, and offers a cut where that would take faults away. */
bool pf_pass_placement(pf_run *run, pf_error *error);

/* Runs last, also after a refusal: a verdict for each target, and a next step for each error. */
void pf_pass_verdicts(pf_run *run);

/* A model over the same file, for a command that must not edit the one it was given. */
pf_model *pf_working_copy(const pf_model *model, pf_arena *arena);

/* The passes that come before the pools are judged. */
bool pf_run_preparation(pf_run *run, pf_error *error);

/* Fits one side of a cut to the run's targets. Its sizes are settled, and it has no index yet. */
bool pf_run_part(pf_run *run, pf_error *error);

/* The commands. The caller sets the model, the options, the report and the arena. */
bool pf_run_check(pf_run *run, pf_error *error);
bool pf_run_fix(pf_run *run, pf_error *error);
bool pf_run_reshape(pf_run *run, pf_error *error);
/* Leaves both models as they are. `run` has the original. */
bool pf_run_verify(pf_run *run, const pf_model *fixed, pf_error *error);

#endif
