#include "mend/mend.h"

#include "base/spelling.h"
#include "mend/list.h"
#include "op/schema.h"

#define DECLARE(name) extern const pf_mend pf_##name##_mend;
PF_MENDS(DECLARE)
#define ADDRESS(name) &pf_##name##_mend,
static const pf_mend *const mends[] = {PF_MENDS(ADDRESS)};

static void add_file(pf_mends *list, const pf_rule_file *file, const char *op_type, pf_arena *arena)
{
    if (file->kind != PF_MEND_FILE || !pf_is_listed(file->roots, op_type))
        return;
    const pf_mend mend = {file->roots, file->name, file->says, .file = file, .loses = file->loses};
    PF_PUSH(arena, list, pf_copy(arena, &mend, 1, sizeof mend));
}

const pf_mends *pf_mends_of_operator(const char *op_type, const pf_rule_files *users,
                                     pf_arena *arena)
{
    pf_mends *list = PF_NEW(arena, pf_mends);
    for (size_t i = 0; i < PF_COUNT(mends); i++)
        if (pf_is_listed(mends[i]->op_types, op_type))
            PF_PUSH(arena, list, mends[i]);
    for (size_t i = 0; i < pf_built_in_rule_count; i++)
        add_file(list, &pf_built_in_rules[i], op_type, arena);
    for (size_t i = 0; users && i < users->count; i++)
        add_file(list, users->items[i], op_type, arena);
    for (size_t i = 0; i < PF_COUNT(mends); i++)
        if (pf_equal(mends[i]->op_types, "*"))
            PF_PUSH(arena, list, mends[i]);
    return list;
}

const pf_mends *pf_list_mends(const pf_node *node, const pf_rule_files *users)
{
    static const pf_mends none;
    const pf_schema *schema = pf_node_schema(node);
    if (!schema || !pf_is_standard_domain(node->proto->domain))
        return &none;
    pf_arena *arena = node->scope->root->graph->arena;
    const void *key[] = {mends, schema->name, users};
    const pf_mends *list = pf_map_get_bytes(pf_map_of_arena(arena), key, sizeof key);
    if (!list) {
        list = pf_mends_of_operator(schema->name, users, arena);
        *pf_map_slot_bytes(arena, pf_map_of_arena(arena), pf_copy(arena, key, 1, sizeof key),
                           sizeof key) = (void *)list;
    }
    return list;
}

const pf_mend *pf_mend_for(const pf_node *node, const char *name, const pf_rule_files *users)
{
    const pf_mends *list = pf_list_mends(node, users);
    for (size_t i = list->count; i-- > 0;)
        if (pf_equal(list->items[i]->name, name))
            return list->items[i];
    return NULL;
}

const char *pf_suggest_mend(const char *name, const pf_rule_files *users)
{
    if (pf_rule_file_named(PF_MEND_FILE, name, users))
        return name;
    pf_suggestion found = pf_suggest_for(name);
    for (size_t i = 0; i < PF_COUNT(mends); i++) {
        if (pf_equal(mends[i]->name, name))
            return name;
        pf_suggest(&found, mends[i]->name);
    }
    for (size_t i = 0; i < pf_built_in_rule_count; i++)
        if (pf_built_in_rules[i].kind == PF_MEND_FILE)
            pf_suggest(&found, pf_built_in_rules[i].name);
    return found.nearest;
}

const char *pf_mend_evidence(const pf_mend *mend, pf_arena *arena)
{
    const char *evidence = PF_MEND_EVIDENCE;
    if (pf_mend_is_users(mend))
        evidence = pf_format(arena, PF_USERS_MEND " '%s', %s", mend->name,
                             mend->file->was_run
                                 ? "run on its examples, not proved"
                                 : "whose examples were checked for types and shapes alone");
    return mend->loses ? pf_format(arena, "%s; it can lose %s", evidence, mend->loses) : evidence;
}
