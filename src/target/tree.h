/* A JSON value. The build packs the files of targets/, since parsing them, or even relocating
 * pointers into them, would take longer than all else that the program does for a small model. */
#ifndef POOLFIX_TARGET_TREE_H
#define POOLFIX_TARGET_TREE_H

#include "base/text.h"

typedef enum pf_tree_kind {
    PF_TREE_OTHER,
    PF_TREE_OBJECT,
    PF_TREE_LIST,
    PF_TREE_TEXT,
    PF_TREE_NUMBER, /* a whole one */
    PF_TREE_FLAG,
    PF_TREE_PACKED, /* `text` is for by_operator.c */
} pf_tree_kind;

typedef struct pf_tree {
    pf_tree_kind kind;
    const char *key; /* of a member of an object */
    const char *text;
    int64_t number;
    const struct pf_tree *items; /* of a list or an object */
    size_t count;
} pf_tree;

/* Each file in targets/, packed, and then NULL. */
extern const char *const pf_built_in_files[];

/* The result points into `packed`. targets/embed.py says which parts stay packed. */
const pf_tree *pf_tree_unpack(const char *packed, pf_arena *arena);

/* NULL, with the line, the column and the cause, for a text that is not JSON. */
const pf_tree *pf_tree_parse(const char *text, size_t size, pf_arena *arena, pf_error *error);

#endif
