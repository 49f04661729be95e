/* Findings, and the report that holds them. All their text lives in the report's arena. */
#ifndef POOLFIX_FINDING_FINDING_H
#define POOLFIX_FINDING_FINDING_H

#include "finding/codes.h"
#include "target/set.h"

/* What some targets give instead of PyTorch's result. */
typedef struct pf_deviation {
    pf_target_names targets;
    pf_outcome outcome;
    const char *shape;  /* such as "1x64x4x4", for a wrong shape */
    const char *detail; /* may be NULL, as may `when`; see pf_prediction */
    const char *when;
} pf_deviation;

/* Any text but `message` may be NULL. */
struct poolfix_finding {
    pf_code code;
    poolfix_level level;
    const char *node, *op_type;
    const char *scope; /* NULL in the main graph */
    const char *message;
    const char *expected; /* PyTorch's output shape, such as "1x64x3x4" or "?x64x?x?" */
    PF_VECTOR(pf_deviation) deviations;
    pf_target_names about;    /* the targets of a finding that has no deviations, if not all */
    pf_target_names blockers; /* those that its cure would break */
    const char *fix;          /* what `fix` does about it */
    const char *form;         /* the name of the form that it takes */
    const char *proof;        /* how far that was proved */
    const char *hint;         /* why it stays, or what the user can do */
    const char *guess; /* what the cure takes for granted, where the file does not settle that */
    bool fixed;        /* in the model in memory */
};
typedef struct poolfix_finding pf_finding;

/* In a message, it starts the count of the other nodes that the finding stands for. */
#define PF_MORE_LIKE_IT " (and "

typedef enum pf_model_verdict {
    PF_VERDICT_RIGHT,
    PF_VERDICT_FIXED,
    PF_VERDICT_UNKNOWN,
    PF_VERDICT_FAILS,
    PF_VERDICT_RAN_RIGHT,
} pf_model_verdict;

const char *pf_verdict_name(pf_model_verdict verdict);

typedef struct pf_target_verdict {
    const char *id;
    pf_versions versions;
    pf_model_verdict verdict;
} pf_target_verdict;

/* Neighbouring releases of one runtime. */
typedef struct pf_runtime_verdicts {
    const char *label;
    PF_VECTOR(pf_target_verdict) releases;
} pf_runtime_verdicts;

/* The nodes that some targets leave to the CPU. Those that only make constants are not counted. */
typedef struct pf_cpu_share {
    pf_target_names targets;
    size_t nodes, of;
} pf_cpu_share;

struct poolfix_report {
    pf_arena *arena;     /* a root arena, which holds this struct */
    const char *command; /* "check", "fix", "reshape" or "verify" */
    const char *file;
    pf_target_names targets;                 /* those that were judged */
    PF_VECTOR(pf_runtime_verdicts) verdicts; /* on those, and on the ones that were left out */
    PF_VECTOR(pf_cpu_share) on_cpu;          /* in the fixed model */
    size_t pools, pools_rewritten;
    bool changed, refused;
    poolfix_level fail_on;
    PF_VECTOR(pf_finding *) findings;
};
typedef struct poolfix_report pf_report;

/* `node` is NULL for a finding about the whole model. */
pf_finding *pf_report_add(pf_report *report, pf_code code, poolfix_level level, const pf_node *node,
                          const char *format, ...) PF_PRINTF(5, 6);

/* Adds a finding like `model`, with which it shares its text, about this node. */
pf_finding *pf_report_copy(pf_report *report, const pf_finding *model, const pf_node *node);

/* ran.c: as poolfix_report_add_run. */
bool pf_report_add_run(pf_report *report, const poolfix_run *run, pf_error *error);

/* How many findings at `level` or above have not been fixed. */
size_t pf_report_remaining(const pf_report *report, poolfix_level level);

#endif
