/* For each line "NAME", applies that mend to in.onnx wherever it can, at the model's own opset and
 * whatever the targets. It writes out.onnx, and prints "applied" or "declined". NAME may be a rule
 * file, which is not examined. One process serves all, since a sanitized one is slow to start. */
#include <stdio.h>

#include "mend/mend.h"
#include "rule/read.h"
#include "shape/infer.h"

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

static bool serve(const char *name)
{
    request job = {.name = name};
    pf_error error = {.message = "a model cannot be read or written"};
    bool done = poolfix_model_load("in.onnx", &job.model, NULL) == POOLFIX_OK &&
                pf_guard(&job.model->arena, 1, mend_model, &job, &error) &&
                poolfix_model_save(job.model, "out.onnx", NULL) == POOLFIX_OK;
    poolfix_model_free(job.model);
    puts(!done ? error.message : job.applied ? "applied" : "declined");
    return fflush(stdout) == 0;
}

int main(void)
{
    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        if (!serve(line))
            return 1;
    }
    return 0;
}
