/* The items of a target file. A reader that fails says which key is at fault, and why. */
#ifndef POOLFIX_TARGET_ITEM_H
#define POOLFIX_TARGET_ITEM_H

#include "target/runtime.h"

#define PF_POOLS \
    "MaxPool AveragePool LpPool com.microsoft.QLinearAveragePool com.microsoft.NhwcMaxPool"

typedef struct pf_item {
    const pf_tree
        *value;      /* NULL if the file leaves it out; readers then keep what they were given */
    const char *key; /* NULL for an item of a list */
    size_t index;
    const struct pf_item *parent;
    pf_arena *arena;
    pf_error *error; /* NULL in a built-in file, whose keys only a test checks */
} pf_item;

static inline bool pf_item_is(const pf_item *item, pf_tree_kind kind)
{
    return item->value && item->value->kind == kind;
}

/* NULL unless it is text. */
static inline const char *pf_item_string(const pf_item *item)
{
    return item->value ? item->value->text : NULL;
}

/* The members of an object, in the file's order. Anything else has none. */
size_t pf_item_member_count(const pf_item *object);
pf_item pf_item_member_at(const pf_item *object, size_t index);
pf_item pf_item_member(const pf_item *object, const char *key);
/* A single value stands for a list of one. */
size_t pf_item_length(const pf_item *list);
pf_item pf_item_at(const pf_item *list, size_t index);

/* Always false. */
bool pf_item_fail(const pf_item *item, const char *format, ...) PF_PRINTF(2, 3);

/* Where a word stands among others that spaces separate, or -1. */
int pf_word_position(const char *words, const char *word);

/* Whether it is an object, with no key but these. NULL allows any. */
bool pf_item_check_keys(const pf_item *item, const char *keys);
bool pf_item_text(const pf_item *item, const char **text);
bool pf_item_number(const pf_item *item, int64_t *number);
bool pf_item_flag(const pf_item *item, bool *flag);
bool pf_item_choice(const pf_item *item, const char *choices, int *position);
bool pf_item_versions(const pf_item *item, pf_versions *versions);

/* load_clause.c: reads "operators". */
bool pf_load_clauses(const pf_item *operators, const pf_rule_files *users, pf_runtime *runtime);
/* And "learnt", after it. */
bool pf_load_learnt(const pf_item *learnt, const pf_rule_files *users, pf_runtime *runtime);
/* And a member of either. */
bool pf_load_clause_list(const pf_item *list, const pf_runtime *runtime, const pf_rule_files *users,
                         pf_clauses *clauses);
/* And "cures". */
bool pf_load_cures(const pf_item *cures, const pf_rule_files *users, pf_runtime *runtime);
/* lint.c: fills in the runtime's mistakes. */
void pf_lint_clauses(pf_runtime *runtime, pf_arena *arena);

#endif
