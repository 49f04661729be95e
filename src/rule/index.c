#include "rule/index.h"

#include "rule/match.h"

typedef struct quirk_index {
    const pf_rule_files *key;
    pf_map by_producer;   /* from an operator to the quirks that need it in front of their root */
    pf_rule_files others; /* those that need no such node */
} quirk_index;

static void add_once(pf_rule_files *list, const pf_rule_file *quirk, pf_arena *arena)
{
    for (size_t i = list->count; i-- > 0;)
        if (list->items[i] == quirk)
            return;
    PF_PUSH(arena, list, quirk);
}

/* The operators of which one must produce an input of the root, or NULL. */
static const char *needed_producers(const pf_rule_case *one)
{
    if (one->pattern.count < 2 || one->steps[1].is_reader)
        return NULL;
    const pf_rule_node *node = &one->pattern.items[one->steps[1].node];
    return node->repeats ? NULL : node->written.proto->op_type;
}

static void add_case(quirk_index *index, const pf_rule_file *quirk, const pf_rule_case *one,
                     pf_arena *arena)
{
    const char *producers = needed_producers(one);
    if (!producers)
        add_once(&index->others, quirk, arena);
    for (const char *name = pf_or_empty(producers); *name; name += *name == '|') {
        size_t length = strcspn(name, "|");
        pf_rule_files **list =
            (pf_rule_files **)pf_map_slot_bytes(arena, &index->by_producer, name, length);
        *list = *list ? *list : PF_NEW(arena, pf_rule_files);
        add_once(*list, quirk, arena);
        name += length;
    }
}

static const quirk_index *index_of(const pf_rule_files *quirks, const pf_node *root)
{
    pf_arena *arena = root->scope->root->graph->arena;
    quirk_index *index = pf_map_get_bytes(pf_map_of_arena(arena), &quirks, sizeof(void *));
    if (index)
        return index;
    index = pf_copy(arena, &(quirk_index){.key = quirks}, 1, sizeof *index);
    for (size_t i = 0; i < quirks->count; i++) {
        const pf_rule_body *rule = pf_rule_body_of(quirks->items[i], root);
        for (size_t j = 0; j < rule->cases.count; j++)
            add_case(index, quirks->items[i], &rule->cases.items[j], arena);
    }
    *pf_map_slot_bytes(arena, pf_map_of_arena(arena), &index->key, sizeof(void *)) = index;
    return index;
}

/* `names` are as in a pattern: "Add|Sum". */
static bool has_one_of(const pf_graph *graph, const char *names)
{
    for (const char *name = names; *name; name += *name == '|') {
        size_t length = strcspn(name, "|");
        if (pf_map_get_bytes(&graph->operators, name, length))
            return true;
        name += length;
    }
    return false;
}

static bool has_operators_of(const pf_graph *graph, const pf_rule_case *one)
{
    for (size_t i = 0; i < one->pattern.count; i++) {
        const pf_rule_node *node = &one->pattern.items[i];
        if (!node->repeats && !has_one_of(graph, node->written.proto->op_type))
            return false;
    }
    return true;
}

bool pf_quirk_may_hold(const pf_rule_file *quirk, const pf_node *root)
{
    const pf_rule_body *rule = pf_rule_body_of(quirk, root);
    for (size_t i = 0; i < rule->cases.count; i++)
        if (has_operators_of(root->scope->graph, &rule->cases.items[i]))
            return true;
    return false;
}

static bool is_after_one_of(const pf_node *root, const char *names, pf_arena *scratch)
{
    const pf_sight sight = {.through_calls = true, .arena = scratch};
    for (size_t slot = 0; slot < root->proto->n_input; slot++) {
        const pf_neighbours found = pf_producers_of(&sight, (pf_place){root->inputs[slot], NULL});
        for (size_t i = 0; i < found.count; i++)
            if (pf_is_listed(names, pf_or_empty(found.items[i].node->proto->op_type)))
                return true;
    }
    return false;
}

bool pf_quirk_may_end_at(const pf_rule_file *quirk, const pf_node *root, pf_arena *scratch)
{
    const pf_rule_body *rule = pf_rule_body_of(quirk, root);
    for (size_t i = 0; i < rule->cases.count; i++) {
        const char *producers = needed_producers(&rule->cases.items[i]);
        if (!producers || is_after_one_of(root, producers, scratch))
            return true;
    }
    return false;
}

static void try_each(const pf_rule_files *quirks, const pf_node *root, pf_rule_files *held,
                     pf_arena *scratch)
{
    for (size_t i = 0; quirks && i < quirks->count; i++)
        if (pf_quirk_holds(quirks->items[i], root, scratch))
            add_once(held, quirks->items[i], scratch);
}

void pf_find_quirks(const pf_rule_files *quirks, const pf_node *root, pf_rule_files *held,
                    pf_arena *scratch)
{
    const quirk_index *index = index_of(quirks, root);
    const pf_sight sight = {.through_calls = true, .arena = scratch};
    try_each(&index->others, root, held, scratch);
    for (size_t slot = 0; index->by_producer.entries && slot < root->proto->n_input; slot++) {
        const pf_neighbours found = pf_producers_of(&sight, (pf_place){root->inputs[slot], NULL});
        for (size_t i = 0; i < found.count; i++)
            try_each(
                pf_map_get(&index->by_producer, pf_or_empty(found.items[i].node->proto->op_type)),
                root, held, scratch);
    }
}
