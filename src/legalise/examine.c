#include "legalise/examine.h"

#include <math.h>

#include "legalise/proposal.h"
#include "mend/mend.h"
#include "op/schema.h"
#include "rule/example.h"
#include "rule/match.h"
#include "shape/infer.h"
#include "table/sample.h"

#define TOLERANCE 1e-3

enum {
    SAMPLES = 4
};

static bool examine_quirk(const pf_rule_body *rule, const pf_rule_example *example,
                          const pf_graph *graph, pf_error *error)
{
    pf_match match;
    bool is_found = false;
    for (const pf_node *node = graph->main->first; node && !is_found; node = node->next)
        is_found = pf_match_rule(rule, node, example->opset, &match, graph->arena);
    return is_found != example->passes ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "the pattern is %sin this example",
                   is_found ? "" : "not ");
}

/* Applies the mend wherever it can, and lists the names of the values that it takes over. */
static bool apply_mend(const pf_rule_file *file, pf_graph *graph, pf_words *results,
                       pf_error *error)
{
    const pf_mend mend = {file->roots, file->name, file->says, .file = file};
    const char *cause = "its pattern is not there";
    PF_EACH_NODE(node, graph->main) {
        if (!pf_is_listed(file->roots, node->proto->op_type) || node->proto->domain)
            continue;
        pf_patch patch = pf_patch_start(node, graph->model->arena);
        pf_mending mending = {.node = node, .written = node->proto, .patch = &patch};
        if (!pf_mend_write(&mend, &mending) ||
            pf_apply_proposal(&(pf_proposal){0}, &patch, PF_ALLOW_HARM) != PF_APPLIED) {
            cause = mending.unmet ? pf_format(graph->arena, "it needs %s", mending.unmet) : cause;
            cause = mending.refusal ? mending.refusal : cause;
            continue;
        }
        for (size_t i = 0; i < node->proto->n_output; i++)
            if (pf_value_is_used(node->outputs[i]))
                PF_PUSH(graph->arena, results, node->proto->output[i]);
    }
    pf_graph_commit(graph);
    return results->count > 0 || PF_FAIL(error, POOLFIX_ERROR_USAGE,
                                         "the mend does not apply to this example: %s", cause);
}

static const char *type_text(const pf_value *value, pf_arena *arena)
{
    return pf_format(arena, "%s of %s", pf_element_name(pf_value_element(value)),
                     pf_value_rank(value) == 0 ? "no axes" : pf_type_text(value->type, arena));
}

static bool check_type(const pf_value *before, const pf_value *after, pf_arena *arena,
                       pf_error *error)
{
    int64_t rank = pf_value_rank(before);
    bool has_ranks = rank != PF_UNKNOWN && pf_value_rank(after) != PF_UNKNOWN;
    bool differs = (pf_value_element(before) && pf_value_element(after) &&
                    pf_value_element(before) != pf_value_element(after)) ||
                   (has_ranks && rank != pf_value_rank(after));
    for (size_t i = 0; has_ranks && !differs && i < (size_t)rank; i++)
        differs = pf_min(pf_value_size(before, i), pf_value_size(after, i)) != PF_UNKNOWN &&
                  pf_value_size(before, i) != pf_value_size(after, i);
    return !differs || PF_FAIL(error, POOLFIX_ERROR_USAGE,
                               "the mend is wrong on this example: '%s' is %s, and becomes %s",
                               before->name, type_text(before, arena), type_text(after, arena));
}

/* Where the original has no finite value, runtimes differ among themselves. */
static bool check_cells(const char *name, const pf_array *before, const pf_array *after,
                        pf_error *error)
{
    double tolerance = pf_element_is_real(before->element) ? TOLERANCE : 0;
    for (size_t i = 0; i < before->count && i < after->count; i++) {
        double wanted = before->cells[i], got = after->cells[i];
        if (isfinite(wanted) && !(fabs(got - wanted) <= tolerance * (1 + fabs(wanted))))
            return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                           "the mend is wrong on this example: cell %zu of '%s' is %g, and "
                           "becomes %g",
                           i, name, wanted, got);
    }
    return true;
}

static bool compare(const pf_graph *original, const pf_graph *mended, const char *name,
                    bool *was_run, pf_error *error)
{
    pf_arena *arena = original->arena;
    const pf_value *before = pf_scope_find(original->main, name);
    const pf_value *after = pf_scope_find(mended->main, name);
    if (!after) /* a later match has made it idle */
        return true;
    if (!check_type(before, after, arena, error))
        return false;
    for (uint64_t seed = 0; seed < SAMPLES; seed++) {
        const pf_array *wanted = pf_evaluate_sample(before, seed, arena);
        const pf_array *got = wanted ? pf_evaluate_sample(after, seed, arena) : NULL;
        *was_run = *was_run && got;
        if (got && !check_cells(name, wanted, got, error))
            return false;
    }
    return true;
}

/* The mend is written for the example as it stands, and run with a size for each dynamic axis. */
static bool examine_mend(pf_rule_file *file, const pf_rule_example *example, pf_graph *graph,
                         pf_error *error)
{
    pf_words results = {0};
    if (!apply_mend(file, graph, &results, error))
        return false;
    const pf_rule_example written = {.opset = example->opset, .graph = graph->model->proto->graph};
    const pf_graph *original = pf_example_instance(example, graph->arena, error);
    const pf_graph *mended = original ? pf_example_instance(&written, graph->arena, error) : NULL;
    for (size_t i = 0; mended && i < results.count; i++)
        if (!compare(original, mended, results.items[i], &file->was_run, error))
            return false;
    return mended != NULL;
}

bool pf_examine_rule(pf_rule_file *file, const pf_rule_body *rule, pf_arena *scratch,
                     pf_error *error)
{
    file->was_run = true;
    for (size_t i = 0; i < rule->examples.count; i++) {
        const pf_rule_example *example = &rule->examples.items[i];
        pf_graph *graph = pf_example_graph(example, scratch, error);
        if (graph && (rule->kind == PF_MEND_FILE ? examine_mend(file, example, graph, error)
                                                 : examine_quirk(rule, example, graph, error)))
            continue;
        error->status = POOLFIX_ERROR_USAGE;
        pf_error_at_text(error, file->text, example->at);
        return false;
    }
    return true;
}
