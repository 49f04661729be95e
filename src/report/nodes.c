#include "report/nodes.h"

#include <inttypes.h>

#include "legalise/forecast.h"
#include "mend/mend.h"
#include "report/document.h"
#include "rule/match.h"
#include "shape/type.h"

#define FACT_KEY(id, key, words) key,

static void add_datum(pf_json object, const char *key, pf_datum datum)
{
    if (datum.word)
        pf_json_string(object, key, datum.word);
    else
        pf_json_count(object, key, (size_t)datum.number);
}

/* Most are 0, and those are left out. */
static void add_facts(pf_json object, const pf_query *query, pf_arena *scratch)
{
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    pf_json facts = pf_json_object(object, "facts");
    for (size_t i = 0; i < PF_FACT_COUNT; i++)
        if (query->facts[i].word || query->facts[i].number != 0)
            add_datum(facts, keys[i], query->facts[i]);
    pf_json attributes = pf_json_object(object, "attributes");
    for (size_t i = 0; i < query->node->proto->n_attribute; i++) {
        const char *name = pf_or_empty(query->node->proto->attribute[i]->name);
        add_datum(attributes, name, pf_query_attribute(query, name, scratch));
    }
}

static void add_quirks(pf_json list, const pf_query *query, pf_arena *scratch)
{
    for (size_t i = 0; i < pf_built_in_rule_count; i++) {
        const pf_rule_file *rule = &pf_built_in_rules[i];
        if (rule->kind == PF_QUIRK_FILE && pf_is_listed(rule->roots, query->operator_name) &&
            pf_quirk_holds(rule, query->node, scratch))
            pf_json_string(list, NULL, rule->name);
    }
}

/* Dynamic axes have one name where they are known to be equal. */
static void add_type(pf_json types, const pf_value *value, pf_arena *scratch)
{
    if (!value || !value->type || !value->type->ranked || value->type->element == PF_UNDEFINED)
        return;
    pf_json object = pf_json_object(types, value->name);
    pf_json_count(object, "element", (size_t)value->type->element);
    pf_json shape = pf_json_array(object, "shape");
    for (size_t i = 0; i < value->type->rank; i++) {
        const pf_dim dim = value->type->dims[i];
        const char *name = dim.term ? pf_format(scratch, "s%zu_%" PRIu64 "_%" PRIu64, dim.term->id,
                                                (uint64_t)dim.scale, (uint64_t)dim.offset)
                                    : NULL;
        add_datum(shape, NULL, (pf_datum){name, dim.offset});
    }
}

static void add_mend(pf_json list, pf_node *node, const pf_mend *mend, pf_arena *scratch)
{
    pf_patch patch = pf_patch_start(node, scratch);
    if (!pf_mend_write(mend, &(pf_mending){.node = node, .written = node->proto, .patch = &patch}))
        return;
    pf_json object = pf_json_object(list, NULL);
    pf_json_string(object, "name", mend->name);
    pf_json_string(object, "operators", mend->op_types);
    pf_json_string(object, "loses", mend->loses);
    pf_json_bool(object, "disguises", mend->only_as_cure);
    pf_json_string(object, "against", mend->against);
    add_datum(object, "odds", (pf_datum){.number = mend->odds});
    pf_json written = pf_json_array(object, "writes");
    for (size_t i = 0; i < patch.nodes.count; i++)
        pf_json_string(written, NULL, patch.nodes.items[i]->op_type);
}

const char *pf_nodes_as_json(const pf_graph *graph, const pf_rule_files *users, bool with_mends,
                             pf_renderer *renderer)
{
    pf_json list = pf_json_array(pf_json_root(renderer), "nodes");
    pf_json types = pf_json_object(pf_json_root(renderer), "types");
    pf_arena *scratch = pf_arena_child(renderer->arena);
    for (size_t i = 0; i < graph->main->inputs.count; i++)
        add_type(types, graph->main->inputs.items[i], scratch);
    PF_EACH_NODE(node, graph->main)
        for (size_t i = 0; i < node->proto->n_output; i++)
            add_type(types, node->outputs[i], scratch);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            if (!pf_node_is_run(node))
                continue;
            pf_arena_reset(scratch);
            const pf_query query = pf_query_of(node, false, scratch);
            pf_json object = pf_json_object(list, NULL);
            pf_json_string(object, "label", pf_node_label(node));
            pf_json_string(object, "output", node->proto->n_output ? node->proto->output[0] : "");
            pf_json_string(object, "operator", query.operator_name);
            add_facts(object, &query, scratch);
            add_quirks(pf_json_array(object, "quirks"), &query, scratch);
            pf_json applying = pf_json_array(object, "mends");
            const pf_mends *mends = with_mends ? pf_list_mends(node, users) : &(pf_mends){0};
            for (size_t j = 0; j < mends->count; j++)
                add_mend(applying, node, mends->items[j], scratch);
        }
    }
    pf_arena_free(scratch);
    return pf_json_text(renderer);
}
