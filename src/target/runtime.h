/* A runtime, as a target file describes it. docs/targets.md defines the format. */
#ifndef POOLFIX_TARGET_RUNTIME_H
#define POOLFIX_TARGET_RUNTIME_H

#include "target/behaviour.h"
#include "target/query.h"
#include "target/tree.h"
#include "target/version.h"

/* From best to worst. */
typedef enum pf_outcome {
    PF_RIGHT,
    PF_FALLBACK, /* right, but run on the CPU */
    PF_UNTRIED,  /* nothing is known */
    PF_WRONG_VALUES,
    PF_WRONG_SHAPE,
    PF_REFUSED,
} pf_outcome;

typedef enum pf_cause {
    PF_CAUSE_NONE, /* the outcome says it all */
    PF_CAUSE_EXTRA_WINDOW,
    PF_CAUSE_MISSING_WINDOW,
    PF_CAUSE_DIVISOR,
    PF_CAUSE_FUSED_PAD,
    PF_CAUSE_DILATION,
    PF_CAUSE_MISREAD_PADS,
    PF_CAUSE_INDICES,
    PF_CAUSE_LARGE_PAD,
} pf_cause;

typedef PF_VECTOR(const char *) pf_words;

/* It holds if the datum is one of `choices`, or with none of those, a number within the bounds. */
typedef struct pf_condition {
    pf_fact fact;
    const char *attribute;     /* if not NULL, this is tested and not the fact */
    const pf_rule_file *quirk; /* the same: 1 where the node is the root of its pattern, else 0 */
    bool negated;
    PF_VECTOR(pf_datum) choices;
    int64_t least, most, multiple_of;
} pf_condition;

typedef struct pf_clause {
    pf_versions versions;
    PF_VECTOR(pf_condition) conditions;
    bool decides;    /* it has an outcome, and not only behaviours */
    bool is_learnt;  /* from a few cases of the kit */
    bool only_often; /* some nodes that meet it are right */
    pf_outcome outcome;
    pf_cause cause;
    pf_behaviours behaviours;
    const char *operators; /* as the file spells them */
    const char *says;      /* a sentence that lacks its subject; may be NULL */
    const char *mend;      /* of a cure: the one that it asks for */
} pf_clause;

typedef PF_VECTOR(const pf_clause *) pf_clauses;

typedef struct pf_operator_clauses {
    pf_clauses clauses;   /* in the file's order, with those for any operator */
    pf_rule_files quirks; /* that they name, and that can have this operator as their root */
} pf_operator_clauses;

typedef struct pf_limit {
    int64_t least, most;
} pf_limit;

/* The versions of one runtime that behave alike. */
typedef struct pf_target {
    const struct pf_runtime *runtime;
    const struct pf_target *host; /* runs the nodes that fall back; may be NULL */
    const char *id;               /* as --target spells it */
    pf_versions versions;
    pf_limit opset, ir_version;
    pf_map domains;         /* from the name of another domain to its pf_limit */
    int64_t best_opset;     /* it runs more nodes right there than at any newer one; or 0 */
    bool inferred;          /* from source and documents, and not measured */
    bool tries_sizes;       /* as trial.h describes */
    bool tries_products;    /* and it holds a Gemm or MatMul to those sizes too */
    bool needs_inline_data; /* it cannot read external data */
    bool passes_matrices;   /* as inputs and outputs, like OpenCV 4 */
    bool needs_declared_shapes, needs_input_axes, needs_a_node, refuses_scalar_inputs;
    bool drops_unread_inputs, drops_constant_outputs, drops_stored_outputs;
    bool abstains; /* it pools like a neighbour, which votes on forms for both */
    pf_words groups;
} pf_target;

/* Why a clause can never match. */
typedef struct pf_mistake {
    const char *text;    /* with its place in the file */
    const char *nearest; /* the valid name that may have been meant, or NULL */
    bool is_certain;
} pf_mistake;

typedef struct pf_runtime {
    const char *name, *title;
    const char *alias;              /* another name that people use, or NULL */
    const char *spared_by;          /* a fix for that runtime never harms this one; may be NULL */
    const char *host;               /* of an execution provider, as --target spells it; else NULL */
    bool simulated;                 /* measured on a stand-in for the hardware */
    const char *path;               /* of a user's file; NULL if it is built in */
    PF_VECTOR(pf_mistake) mistakes; /* of a user's file */
    PF_VECTOR(pf_version) measured; /* in rising order */
    PF_VECTOR(pf_target) targets;   /* in rising order */

    /* These are for by_operator.c. A built-in file's clauses are read only when they are needed. */
    const pf_tree *operators;   /* NULL if all of `loaded` hold for any operator */
    const pf_tree *learnt;      /* may be NULL */
    pf_operator_clauses loaded; /* those of any other file, in its order */
    pf_outcome unlisted;
    pf_clauses cures; /* in the file's order */
    pf_words extends; /* the built-in targets that come with it, as --target spells them */
} pf_runtime;

typedef PF_VECTOR(const pf_runtime *) pf_runtimes;

/* ---- load.c ---- */

/* NULL, with the key and the cause, for a file that breaks the format, and for NULL. The result
 * points into the tree. */
pf_runtime *pf_runtime_of(const pf_tree *file, const pf_rule_files *users, pf_arena *arena,
                          pf_error *error);
pf_runtime *pf_runtime_load(const char *text, size_t size, pf_arena *arena, pf_error *error);

/* The same for a file, whose path goes in front of an error. It may name the user's quirks. */
pf_runtime *pf_runtime_read(const char *path, const pf_rule_files *users, pf_arena *arena,
                            pf_error *error);

/* ---- by_operator.c ---- */

/* The result is kept in the arena, which the runtime must outlive. */
const pf_operator_clauses *pf_clauses_for(const pf_runtime *runtime, const char *operator_name,
                                          pf_arena *arena);
/* The same, kept with the node's index. */
const pf_operator_clauses *pf_clauses_at(const pf_runtime *runtime, const char *operator_name,
                                         const pf_node *node);
pf_clauses pf_all_clauses(const pf_runtime *runtime, pf_arena *arena);

/* ---- clause.c ---- */

typedef struct pf_answer {
    pf_outcome outcome; /* by the first clause that matches and decides */
    pf_cause cause;
    const char *detail; /* such as "it has no LpPool"; may be NULL */
    const char *when;   /* NULL unless the fault shows only at a few sizes of a dynamic axis */
    pf_behaviours behaviours;  /* of all clauses that match */
    const pf_rule_file *quirk; /* that the deciding clause asks for, or NULL */
    const pf_clause *clause;   /* that decides, or NULL */
} pf_answer;

bool pf_condition_admits(const pf_condition *condition, pf_datum datum);
bool pf_condition_holds(const pf_condition *condition, const pf_query *query, pf_arena *arena);

/* Adds those that they name, that have this operator at their root, and that the list lacks. */
void pf_add_named_quirks(const pf_clauses *clauses, const char *operator_name,
                         pf_rule_files *quirks, pf_arena *arena);

/* Whether the clause's versions have the release. */
bool pf_clause_is_about(const pf_clause *clause, const pf_target *target);
/* False if the graph lacks an operator of the quirk that the clause needs. */
bool pf_clause_may_match(const pf_clause *clause, const pf_node *node);
/* False if that quirk needs another operator in front of this very node. */
bool pf_clause_may_end_at(const pf_clause *clause, const pf_node *node, pf_arena *scratch);
bool pf_clause_matches(const pf_clause *clause, const pf_target *target, const pf_query *query,
                       pf_arena *arena);

pf_answer pf_ask(const pf_target *target, const pf_query *query, pf_arena *arena);

/* Adds to the query those quirks of its node that the runtime's clauses name. */
void pf_note_quirks(const pf_runtime *runtime, pf_query *query, pf_arena *arena);

/* The clauses that may match a node with the outline of this one, in its graph, each with just the
 * conditions that are then still open. */
pf_clauses pf_clauses_left(const pf_clauses *clauses, const pf_query *query, pf_arena *arena);

/* Whether it is right for the operator that has these clauses, whatever the node. */
bool pf_is_always_right(const pf_target *target, const pf_clauses *clauses);

/* Adds the facts that the clauses read. */
void pf_add_asked_facts(const pf_clauses *clauses, pf_fact_set *asked, pf_arena *arena);

/* Why the target cannot load a model of these opsets and this IR version, or NULL. */
const char *pf_target_objection(const pf_target *target, const Onnx__ModelProto *model,
                                pf_arena *arena);

#endif
