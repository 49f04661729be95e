/* The targets that a model is judged on. */
#ifndef POOLFIX_TARGET_SET_H
#define POOLFIX_TARGET_SET_H

#include "target/runtime.h"

/* Why a target is in the set. Each gives it more say than the one before. */
typedef enum pf_selection {
    PF_SPARED,  /* it must not be harmed, but is neither mended nor reported */
    PF_GROUPED, /* by default, or as one of "all" */
    PF_NAMED,
    PF_PINNED, /* named with a version, or by a file */
} pf_selection;

typedef struct pf_set_member {
    const pf_target *target;
    pf_selection selection;
    /* A repair of sizes has those nodes mended for it too that it misshapes, and a static reshape
     * those that the new size may have cost it. */
    bool minds_shapes, minds_new_size;
    bool is_retired; /* it has left the default set, and keeps only its say in the pools' forms */
    pf_version unmeasured; /* the release that was asked for, if it is newer than any measured */
    bool refuses_model;    /* for a node that stays, so no change to another can harm it */
} pf_set_member;

typedef struct pf_target_set {
    PF_VECTOR(pf_set_member) members;
    struct pf_trial *trial;     /* for those that try sizes, while pools are rewritten; else NULL */
    const pf_rule_files *rules; /* the user's, whose mends may serve these targets; or NULL */
    bool any_size;              /* pools are judged at every size, whichever their inputs have */
    bool pools_only;            /* no other node is mended, and the opset stays */
    bool may_lose;              /* a mend may cost precision */
} pf_target_set;

typedef PF_VECTOR(const pf_target *) pf_targets;

/* The runtimes of targets/. */
pf_runtimes pf_built_in_runtimes(pf_arena *arena);

/* NULL if it is not in the set. */
pf_set_member *pf_target_set_find(const pf_target_set *targets, const pf_target *target);
void pf_target_set_add(pf_target_set *targets, const pf_target *target, pf_selection selection,
                       pf_arena *arena);
/* Adds the targets that hold any of these versions. */
void pf_target_set_add_runtime(pf_target_set *targets, const pf_runtime *runtime,
                               pf_versions versions, pf_selection selection, pf_arena *arena);
void pf_target_set_add_group(pf_target_set *targets, const pf_runtimes *known, const char *group,
                             pf_arena *arena);
/* One item of --target, such as "opencv@4" or "all". A mistyped name fails with a suggestion. */
bool pf_target_set_add_name(pf_target_set *targets, const pf_runtimes *known, const char *given,
                            pf_arena *arena, pf_error *error);

/* Gives a provider the limits of the runtime that it names as its host, if it names one. */
bool pf_join_host(pf_runtime *provider, const pf_runtimes *known, pf_arena *arena, pf_error *error);

/* A copy in the order of `known`, with the runtimes that its targets spare. */
pf_target_set pf_target_set_in_order(const pf_target_set *chosen, const pf_runtimes *known,
                                     pf_arena *arena);

bool pf_target_is_in(const pf_target *target, const char *group);

/* Some targets by name, for a report, which outlives them. */
typedef struct pf_target_names {
    const char *label; /* such as "onnxruntime <=1.20 and openvino" */
    bool several;      /* the label has more than one part */
    pf_words ids;
} pf_target_names;

/* They must be in the set's order. A runtime goes without versions where all of them are there. */
pf_target_names pf_name_targets(const pf_targets *targets, pf_arena *arena);

pf_targets pf_named_targets(const pf_target_set *set, pf_arena *arena);
/* Those of them for which this holds. */
pf_targets pf_named_targets_that(const pf_target_set *set, bool (*holds)(const pf_target *target),
                                 pf_arena *arena);

#endif
