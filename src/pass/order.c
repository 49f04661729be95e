/* ONNX wants each node after those that it reads from. Some tools, such as a converter to
 * float16, leave them in another order, and most runtimes then refuse the model. */
#include "pass/pass.h"

static bool is_later(const pf_value *value, const pf_node *node)
{
    const pf_node *source = pf_value_producer(value);
    return source && source->scope == node->scope && source->id > node->id;
}

static const pf_node *first_out_of_order(const pf_scope *scope)
{
    PF_EACH_NODE(node, scope) {
        for (size_t i = 0; i < node->proto->n_input; i++)
            if (is_later(node->inputs[i], node))
                return node;
        for (size_t i = 0; i < node->captures.count; i++)
            if (is_later(node->captures.items[i], node))
                return node;
    }
    return NULL;
}

static void relink(pf_scope *scope, const pf_nodes *sorted)
{
    for (size_t i = 0; i < sorted->count; i++) {
        sorted->items[i]->previous = i > 0 ? sorted->items[i - 1] : NULL;
        sorted->items[i]->next = i + 1 < sorted->count ? sorted->items[i + 1] : NULL;
    }
    scope->first = sorted->items[0];
    scope->last = sorted->items[sorted->count - 1];
    scope->edited = scope->graph->model->changed = true;
}

bool pf_pass_sort_nodes(pf_run *run, pf_error *error)
{
    const pf_node *early = NULL;
    for (size_t i = 0; i < run->graph->scopes.count; i++) {
        pf_scope *scope = run->graph->scopes.items[i];
        const pf_node *node = scope->may_be_unsorted ? first_out_of_order(scope) : NULL;
        pf_nodes sorted;
        if (!node)
            continue;
        if (!pf_scope_sorted(scope, run->arena, &sorted, error))
            return false;
        relink(scope, &sorted);
        early = early ? early : node;
    }
    if (!early)
        return true;
    pf_finding *finding = pf_report_add(run->report, PF_CODE_NODE_ORDER, POOLFIX_LEVEL_ERROR, early,
                                        "this node stands before one that it reads from");
    finding->fix = "sort the nodes";
    finding->fixed = true;
    return pf_pass_analyse(run, error);
}
