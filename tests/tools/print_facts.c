/* Prints what the conditions of a target can see of a node, for `scripts/conform measure`.
 * Reads a model's path from each line of its input, and answers with one line of JSON about the
 * node that is named "case". Facts that are 0 are left out. */
#include <inttypes.h>
#include <stdio.h>

#include "rule/match.h"
#include "shape/infer.h"
#include "target/query.h"

#define FACT_KEY(id, key, words) key,

static void print_datum(const char *key, pf_datum datum)
{
    if (datum.word)
        printf("\"%s\": \"%s\", ", key, datum.word);
    else
        printf("\"%s\": %" PRId64 ", ", key, datum.number);
}

static void print_node(const pf_node *node, pf_arena *arena)
{
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    const pf_query query = pf_query_of(node, false, arena);
    printf("{");
    for (size_t i = 0; i < PF_FACT_COUNT; i++)
        if (query.facts[i].word || query.facts[i].number != 0)
            print_datum(keys[i], query.facts[i]);
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *name = node->proto->attribute[i]->name;
        print_datum(pf_format(arena, "@%s", name), pf_query_attribute(&query, name, arena));
    }
    for (size_t i = 0; i < pf_built_in_rule_count; i++) {
        const pf_rule_file *rule = &pf_built_in_rules[i];
        if (rule->kind == PF_QUIRK_FILE && pf_is_listed(rule->roots, query.operator_name) &&
            pf_quirk_holds(rule, node, arena))
            print_datum(rule->name, (pf_datum){.number = 1});
    }
    printf("\"operator\": \"%s\"}\n", query.operator_name);
}

static bool print_model(void *context, pf_error *error)
{
    pf_model *model = context;
    pf_graph *graph = pf_graph_index(model, model->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    PF_EACH_NODE(node, graph->main) {
        if (pf_equal(node->proto->name, "case")) {
            print_node(node, model->arena);
            return true;
        }
    }
    return PF_FAIL(error, POOLFIX_ERROR_USAGE, "no node is named 'case'");
}

int main(void)
{
    bool done = true;
    for (char path[4096]; done && fgets(path, sizeof path, stdin);) {
        path[strcspn(path, "\n")] = '\0';
        poolfix_model *model = NULL;
        pf_error error = {.message = "it cannot be loaded"};
        done = poolfix_model_load(path, &model, NULL) == POOLFIX_OK &&
               pf_guard(&model->arena, 1, print_model, model, &error);
        if (!done)
            fprintf(stderr, "%s: %s\n", path, error.message);
        poolfix_model_free(model);
        fflush(stdout);
    }
    return !done;
}
