/* Finds a runtime's clauses for an operator when a node first asks, so that starting takes no
 * longer for all that the built-in files say of other operators. */
#include <assert.h>
#include <stdlib.h>

#include "target/item.h"

typedef struct clause_index {
    const pf_runtime *runtime;
    pf_map by_operator;
} clause_index;

static bool has_word(const char *words, const char *word)
{
    return pf_is_listed(words, word) && pf_word_position(words, word) >= 0;
}

/* Any key covers a NULL. */
static bool covers(const char *key, const char *operator_name)
{
    return !operator_name || has_word(key, operator_name) || has_word(key, "*") ||
           (has_word(key, "pools") && has_word(PF_POOLS, operator_name));
}

typedef PF_VECTOR(size_t) offsets;

/* The colon after the word, or NULL. targets/embed.py describes the index. strstr would take a
 * tenth of a small model's time. */
static char *find_entry(const char *index, const char *word)
{
    size_t length = strlen(word);
    if (strpbrk(word, " :"))
        return NULL;
    for (char *at = strchr(index, length > 0 ? *word : ':'); at; at = strchr(at + 1, *at))
        if (at[-1] == ' ' && strncmp(at, word, length) == 0 && at[length] == ':')
            return at + length;
    return NULL;
}

/* Keeps them in the file's order. */
static void add_offsets(const char *index, const char *word, offsets *found, pf_arena *arena)
{
    for (char *at = find_entry(index, word); at && *at == ':';) {
        size_t offset = strtoul(at + 1, &at, 10);
        PF_PUSH(arena, found, offset);
        size_t *place = &found->items[found->count - 1];
        for (; place > found->items && place[-1] > offset; place--)
            *place = place[-1];
        *place = offset;
    }
}

static void unpack_clauses(const pf_tree *packed, const pf_runtime *runtime,
                           const char *operator_name, pf_clauses *found, pf_arena *arena)
{
    if (!packed || packed->kind != PF_TREE_PACKED)
        return;
    const char *index = packed->text, *lists = index + strlen(index) + 1;
    offsets own = {0};
    if (!operator_name || *operator_name)
        add_offsets(index, pf_or_empty(operator_name), &own, arena);
    if (operator_name)
        add_offsets(index, "*", &own, arena);
    if (operator_name && has_word(PF_POOLS, operator_name))
        add_offsets(index, "pools", &own, arena);
    for (size_t i = 0; i < own.count; i++) {
        if (i > 0 && own.items[i] == own.items[i - 1])
            continue;
        const char *key = lists + own.items[i];
        const pf_item part = {packed, packed->key, .arena = arena};
        const pf_item list = {pf_tree_unpack(key + strlen(key) + 1, arena), key, .parent = &part,
                              .arena = arena};
        bool is_read = pf_load_clause_list(&list, runtime, NULL, found);
        assert(is_read); /* a test loads each of these files */
        (void)is_read;
    }
}

/* Of the learnt clauses that match, the worst decides. */
static void sort_learnt(pf_clauses *clauses)
{
    for (size_t i = 1; i < clauses->count; i++) {
        const pf_clause *moved = clauses->items[i], **at = &clauses->items[i];
        for (; at > clauses->items && at[-1]->is_learnt && at[-1]->outcome < moved->outcome; at--)
            *at = at[-1];
        *at = moved;
    }
}

static pf_clauses collect(const pf_runtime *runtime, const char *operator_name, pf_arena *arena)
{
    pf_clauses found = {0};
    const pf_clauses *loaded = &runtime->loaded.clauses;
    bool is_covered = false;
    for (size_t i = 0; i < loaded->count; i++) {
        if (i == 0 || loaded->items[i]->operators != loaded->items[i - 1]->operators)
            is_covered = covers(loaded->items[i]->operators, operator_name);
        if (is_covered)
            PF_PUSH(arena, &found, loaded->items[i]);
    }
    unpack_clauses(runtime->operators, runtime, operator_name, &found, arena);
    unpack_clauses(runtime->learnt, runtime, operator_name, &found, arena);
    sort_learnt(&found);
    return found;
}

static void add_quirks(const pf_clause *clause, const char *operator_name, pf_rule_files *quirks,
                       pf_arena *arena)
{
    for (size_t i = 0; i < clause->conditions.count; i++) {
        const pf_rule_file *quirk = clause->conditions.items[i].quirk;
        bool is_new = quirk && has_word(quirk->roots, operator_name);
        for (size_t j = 0; is_new && j < quirks->count; j++)
            is_new = quirks->items[j] != quirk;
        if (is_new)
            PF_PUSH(arena, quirks, quirk);
    }
}

void pf_add_named_quirks(const pf_clauses *clauses, const char *operator_name,
                         pf_rule_files *quirks, pf_arena *arena)
{
    for (size_t i = 0; i < clauses->count; i++)
        add_quirks(clauses->items[i], operator_name, quirks, arena);
}

static clause_index *index_of(const pf_runtime *runtime, pf_arena *arena)
{
    clause_index *index = pf_map_get_bytes(pf_map_of_arena(arena), &runtime, sizeof(void *));
    if (index)
        return index;
    index = pf_copy(arena, &(clause_index){.runtime = runtime}, 1, sizeof *index);
    *pf_map_slot_bytes(arena, pf_map_of_arena(arena), &index->runtime, sizeof(void *)) = index;
    return index;
}

const pf_operator_clauses *pf_clauses_for(const pf_runtime *runtime, const char *operator_name,
                                          pf_arena *arena)
{
    if (!runtime->operators && !runtime->learnt)
        return &runtime->loaded;
    clause_index *index = index_of(runtime, arena);
    pf_operator_clauses *found = pf_map_get(&index->by_operator, operator_name);
    if (found)
        return found;
    found = PF_NEW(arena, pf_operator_clauses);
    found->clauses = collect(runtime, operator_name, arena);
    pf_add_named_quirks(&found->clauses, operator_name, &found->quirks, arena);
    *pf_map_slot(arena, &index->by_operator, pf_copy_string(arena, operator_name)) = found;
    return found;
}

const pf_operator_clauses *pf_clauses_at(const pf_runtime *runtime, const char *operator_name,
                                         const pf_node *node)
{
    return pf_clauses_for(runtime, operator_name, node->scope->root->graph->arena);
}

pf_clauses pf_all_clauses(const pf_runtime *runtime, pf_arena *arena)
{
    return collect(runtime, NULL, arena);
}
