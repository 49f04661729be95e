/* For a caller that runs the model. */

#include "api/commands.h"
#include "api/error.h"
#include "report/nodes.h"
#include "shape/infer.h"

typedef struct description {
    pf_renderer renderer;
    pf_model *model;
    const pf_options *options;
    bool with_mends;
    char **text;
} description;

static bool describe(void *context, pf_error *error)
{
    description *asked = context;
    pf_arena *arena = asked->renderer.arena;
    pf_graph *graph = pf_graph_index(pf_working_copy(asked->model, arena), arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    const char *text = pf_nodes_as_json(graph, asked->options ? &asked->options->rules : NULL,
                                        asked->with_mends, &asked->renderer);
    *asked->text = pf_text_for_caller(text, arena);
    return true;
}

poolfix_status poolfix_describe_nodes(poolfix_model *model, const poolfix_options *options,
                                      bool with_mends, char **text, poolfix_error **error)
{
    *text = NULL;
    description asked = {{.arena = pf_arena_new()}, model, options, with_mends, text};
    pf_arena *arenas[] = {asked.renderer.arena, model->arena};
    pf_error failure;
    bool done = asked.renderer.arena
                    ? pf_guard(arenas, PF_COUNT(arenas), describe, &asked, &failure)
                    : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_arena_free(asked.renderer.arena);
    return pf_conclude(done, &failure, error);
}

typedef struct addition {
    pf_report *report;
    const poolfix_run *run;
} addition;

static bool add_run(void *context, pf_error *error)
{
    const addition *given = context;
    return pf_report_add_run(given->report, given->run, error);
}

poolfix_status poolfix_report_add_run(poolfix_report *report, const poolfix_run *run,
                                      poolfix_error **error)
{
    pf_error failure;
    bool done = pf_guard(&report->arena, 1, add_run, &(addition){report, run}, &failure);
    return pf_conclude(done, &failure, error);
}
