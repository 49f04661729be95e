/* apply_mend NAME INPUT OUTPUT applies one mend wherever it can, at the model's own opset and
 * whatever the targets. It exits 3 if that is nowhere. NAME may be a rule file, which is not
 * examined. */
#include <stdio.h>

#include "mend/mend.h"
#include "rule/read.h"
#include "shape/infer.h"

enum {
    NOT_APPLIED = 3
};

typedef struct request {
    const char *name;
    pf_model *model;
    bool applied;
} request;

static bool mend_node(const pf_mend *mend, pf_node *node)
{
    pf_patch patch = pf_patch_start(node, node->scope->graph->model->arena);
    pf_mending mending = {.node = node, .written = node->proto, .patch = &patch};
    return mend && pf_mend_write(mend, &mending) && pf_patch_apply(&patch);
}

static bool mend_model(void *context, pf_error *error)
{
    request *job = context;
    pf_graph *graph = pf_graph_index(job->model, job->model->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    pf_mend own = {0};
    if (strchr(job->name, '.') && !(own.file = pf_rule_file_read(job->name, graph->arena, error)))
        return false;
    PF_EACH_NODE(node, graph->main)
        job->applied |= mend_node(own.file ? &own : pf_mend_for(node, job->name, NULL), node);
    pf_graph_commit(graph);
    return true;
}

int main(int argc, char **argv)
{
    request job = {.name = argc == 4 ? argv[1] : NULL};
    pf_error error = {.message = "bad usage, or a model that cannot be read or written"};
    bool done = job.name && poolfix_model_load(argv[2], &job.model, NULL) == POOLFIX_OK &&
                pf_guard(&job.model->arena, 1, mend_model, &job, &error) &&
                poolfix_model_save(job.model, argv[3], NULL) == POOLFIX_OK;
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    poolfix_model_free(job.model);
    return !done ? 1 : job.applied ? 0 : NOT_APPLIED;
}
