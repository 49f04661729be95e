#include "rule/file.h"

#include <stdlib.h>

static int by_kind_and_name(const void *left, const void *right)
{
    const pf_rule_file *one = left, *other = right;
    return one->kind != other->kind ? (int)one->kind - (int)other->kind
                                    : strcmp(one->name, other->name);
}

const pf_rule_file *pf_rule_file_named(pf_rule_kind kind, const char *name,
                                       const pf_rule_files *users)
{
    const pf_rule_file wanted = {.kind = kind, .name = name};
    for (size_t i = 0; users && i < users->count; i++)
        if (users->items[i]->kind == kind && pf_equal(users->items[i]->name, name))
            return users->items[i];
    return bsearch(&wanted, pf_built_in_rules, pf_built_in_rule_count, sizeof wanted,
                   by_kind_and_name);
}

static bool ends_word(char letter)
{
    return !letter || letter == ' ' || letter == '|';
}

bool pf_is_listed(const char *words, const char *word)
{
    for (const char *at = words; *word && (at = strchr(at, *word)); at++) {
        size_t length = 0;
        while (!ends_word(at[length]) && word[length] == at[length])
            length++;
        if (!word[length] && ends_word(at[length]) && (at == words || ends_word(at[-1])))
            return true;
    }
    return false;
}
