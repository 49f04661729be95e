/* A mend is another way to write a node: with other operators, or other attributes. Each has a
 * file, here if it must compute and else in rules/mends. It names no runtime, and writes for the
 * opset of the patch that it is given. */
#ifndef POOLFIX_MEND_MEND_H
#define POOLFIX_MEND_MEND_H

#include "graph/patch.h"
#include "rule/file.h"

/* What a report says of a mend, which the prover does not cover. */
#define PF_MEND_EVIDENCE "tested on real runtimes, not proved"
/* What it says of a user's mend begins with this. */
#define PF_USERS_MEND "by the user's mend"

typedef struct pf_mending {
    const pf_node *node;
    const Onnx__NodeProto *written; /* the node as the patch's opset has it, or NULL if it cannot */
    pf_patch *patch;
    int32_t element;     /* of the first input; pf_mend_write sets it */
    const char *refusal; /* why the mend failed, or NULL if it is not meant for this node */
    const char *unmet;   /* the guard of a rule file that the node does not pass, or NULL */
} pf_mending;

typedef struct pf_mend {
    const char *op_types; /* separated by spaces; "*" for any */
    const char *name;
    const char *writes; /* completes "written as" */
    bool (*write)(pf_mending *mending);
    /* For the tests, one to a line: an opset, and a graph in ONNX's text syntax. */
    const char *examples;
    const pf_rule_file *file; /* in the place of those two, for a mend that is an equation */
    const char *loses;        /* completes "it can lose"; NULL if it is exact */
    bool only_as_cure;        /* it only disguises a node, so no prediction tells if it helps */
    /* By these `fix --run` orders its tries. */
    const char *against; /* "fusion" or "overflow", if it cures nothing else */
    int odds; /* -1 if it applies nearly everywhere and seldom helps, 1 for the opposite */
} pf_mend;

static inline bool pf_mend_is_users(const pf_mend *mend)
{
    return mend->file && mend->file->path;
}

/* What a report says of its proof. */
const char *pf_mend_evidence(const pf_mend *mend, pf_arena *arena);

typedef PF_VECTOR(const pf_mend *) pf_mends;

/* The mends for the node's operator: those in C, those of rules/, the user's, which may be NULL,
 * and then those for any operator. The list is kept with the node's index. */
const pf_mends *pf_list_mends(const pf_node *node, const pf_rule_files *users);
/* The same list for a standard operator, made anew. */
const pf_mends *pf_mends_of_operator(const char *op_type, const pf_rule_files *users,
                                     pf_arena *arena);
/* The last of that list with this name, or NULL. */
const pf_mend *pf_mend_for(const pf_node *node, const char *name, const pf_rule_files *users);
/* The name itself if a mend has it. Else the nearest that one has, or NULL. */
const char *pf_suggest_mend(const char *name, const pf_rule_files *users);

/* Whether it may stand in for an operator unasked, as when an opset lacks that. */
static inline bool pf_mend_is_plain(const pf_mend *mend)
{
    return !mend->loses && !mend->only_as_cure && !pf_equal(mend->op_types, "*");
}

/* Adds what replaces the node to the patch, all of it valid at the patch's opset. After a failure
 * the patch is of no use. At the node's own opset, `written` is the node's proto. */
bool pf_mend_write(const pf_mend *mend, pf_mending *mending);
/* Drops the nodes and constants that lead to no value of the graph, as pf_mend_write does. */
void pf_mend_prune(pf_patch *patch);

#endif
