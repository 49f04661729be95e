/* A rule file, parsed. docs/rules.md defines the format. */
#ifndef POOLFIX_RULE_RULE_H
#define POOLFIX_RULE_RULE_H

#include "graph/graph.h"
#include "rule/file.h"
#include "rule/syntax.h"

/* docs/rules.md states these. */
enum {
    PF_MAX_PATTERN_NODES = 16,
    PF_MAX_PATTERN_NAMES = 64,
    PF_MAX_RULE_PARTS = 64, /* cases, guards of a case, or examples */
    PF_NO_NAME = -1,
};

/* A node of a pattern or a replacement. Names are positions in its case's list. */
typedef struct pf_rule_node {
    pf_written_node written;
    int *inputs, *outputs; /* PF_NO_NAME for one that is left out */
    int *references;       /* by attribute: its "@name", or PF_NO_NAME for a literal */
    size_t like;           /* in a replacement: the pattern's node of that operator, or SIZE_MAX */
    bool repeats;          /* in a quirk: it stands for any number of such nodes in a row */
} pf_rule_node;

/* How the matcher gets to a node of the pattern, from a name that is bound by then. */
typedef struct pf_rule_step {
    size_t node;
    int name;
    bool is_reader; /* the node reads that name, and does not produce it */
} pf_rule_step;

/* One side of a guard: a literal, or what guard.c can tell of a name. */
typedef struct pf_rule_term {
    const struct pf_rule_property *property;
    int name, attribute;
    int64_t axis;
    const Onnx__AttributeProto *literal;
} pf_rule_term;

typedef struct pf_rule_guard {
    const char *text;
    pf_rule_term left;
    PF_VECTOR(pf_rule_term) right; /* any of them will do; none for a property that is a truth */
    bool less, equal, greater;     /* how the left may stand to the right */
    bool negated;
} pf_rule_guard;

typedef struct pf_rule_case {
    const char *at;                /* in the file's text */
    PF_VECTOR(const char *) names; /* first the pattern's; that of an attribute starts with '@' */
    size_t pattern_names;
    uint64_t produced; /* bit n: a node of the pattern produces name n */
    PF_VECTOR(pf_rule_node) pattern, replacement;
    pf_rule_step steps[PF_MAX_PATTERN_NODES]; /* the first is the root */
    PF_VECTOR(pf_rule_guard) guards;
} pf_rule_case;

typedef struct pf_rule_example {
    const char *at;
    bool passes; /* of a quirk: the pattern is not in it */
    int64_t opset;
    Onnx__GraphProto *graph;
} pf_rule_example;

typedef struct pf_rule_body {
    pf_rule_kind kind;
    const char *says, *loses, *roots;
    PF_VECTOR(pf_rule_case) cases; /* the first that matches counts */
    PF_VECTOR(pf_rule_example) examples;
} pf_rule_body;

/* NULL, with the line, the column and the cause, for a text that breaks the format. The result
 * points into the text. */
const pf_rule_body *pf_rule_parse(pf_rule_kind kind, const char *text, pf_arena *arena,
                                  pf_error *error);

/* Parses a file when it is first needed, and keeps the result with the node's index. A file that
 * does not parse has no cases; the build and the reader of users' files let none through. */
const pf_rule_body *pf_rule_body_of(const pf_rule_file *file, const pf_node *node);

static inline const pf_rule_node *pf_rule_root(const pf_rule_case *one)
{
    return &one->pattern.items[one->steps[0].node];
}

/* PF_NO_NAME if the case has no such name. */
static inline int pf_rule_name(const pf_rule_case *one, const char *name)
{
    for (size_t i = 0; i < one->names.count; i++)
        if (pf_equal(one->names.items[i], name))
            return (int)i;
    return PF_NO_NAME;
}

#endif
