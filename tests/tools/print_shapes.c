/* Prints what inference knows of each model's values, for tests to compare with real runs.
 * One line a value, with tabs between: file, name, element type, sizes, contents. */
#include <inttypes.h>
#include <stdio.h>

#include "shape/downstream.h"
#include "shape/infer.h"

static void print_value(const pf_value *value, pf_arena *arena)
{
    printf("%s\t%s\t%d\t", value->scope->graph->model->name, value->name, pf_value_element(value));
    printf("%s", pf_value_rank(value) == PF_UNKNOWN ? "unranked" : "");
    for (int64_t axis = 0; axis < pf_value_rank(value); axis++)
        printf("%" PRId64 " ", pf_value_size(value, (size_t)axis));
    pf_ints ints;
    bool known = pf_value_ints(value, arena, &ints);
    printf("\t%s", known ? "" : "unknown");
    for (size_t i = 0; known && i < ints.count; i++)
        printf("%" PRId64 " ", ints.items[i]);
    printf("\n");
}

static bool print_model(void *context, pf_error *error)
{
    pf_model *model = context;
    pf_graph *graph = pf_graph_index(model, model->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    pf_values all = pf_all_values(graph, model->arena);
    for (size_t i = 0; i < all.count; i++)
        print_value(all.items[i], model->arena);
    return true;
}

int main(int argc, char **argv)
{
    bool done = true;
    for (int i = 1; done && i < argc; i++) {
        poolfix_model *model = NULL;
        pf_error error = {.message = "it cannot be loaded"};
        done = poolfix_model_load(argv[i], &model, NULL) == POOLFIX_OK &&
               pf_guard(&model->arena, 1, print_model, model, &error);
        if (!done)
            fprintf(stderr, "%s: %s\n", argv[i], error.message);
        poolfix_model_free(model);
    }
    return !done;
}
