/* apply_mend NAME INPUT OUTPUT applies one mend wherever it can, at the model's own opset and
 * whatever the targets. It fails if that is nowhere. */
#include <stdio.h>

#include "mend/mend.h"
#include "shape/infer.h"

typedef struct request {
    const char *name;
    pf_model *model;
} request;

static bool mend_node(const char *name, pf_node *node)
{
    const pf_mend *mend = pf_mend_next(node, NULL);
    while (mend && !pf_equal(mend->name, name))
        mend = pf_mend_next(node, mend);
    pf_patch patch = pf_patch_start(node, node->scope->graph->model->arena);
    pf_mending mending = {.node = node, .spelt = node->proto, .patch = &patch};
    return mend && pf_mend_write(mend, &mending) && pf_patch_apply(&patch);
}

static bool mend_model(void *context, pf_error *error)
{
    const request *job = context;
    pf_graph *graph = pf_graph_index(job->model, job->model->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    bool applied = false;
    PF_EACH_NODE(node, graph->main)
        applied |= mend_node(job->name, node);
    pf_graph_commit(graph);
    return applied;
}

int main(int argc, char **argv)
{
    request job = {.name = argc == 4 ? argv[1] : NULL};
    pf_error error = {.message = "the mend was not applied"};
    bool done = job.name && poolfix_model_load(argv[2], &job.model, NULL) == POOLFIX_OK &&
                pf_guard(&job.model->arena, 1, mend_model, &job, &error) &&
                poolfix_model_save(job.model, argv[3], NULL) == POOLFIX_OK;
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    poolfix_model_free(job.model);
    return !done;
}
