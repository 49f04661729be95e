/* What surrounds a pool: the nodes that read it, and the model's exporter. */
#include <stdlib.h>

#include "recognise/recognisers.h"
#include "shape/infer.h"

enum {
    MAX_VISITS = 64 /* how far a search follows the graph */
};

static bool has_kernel_of_one(const pf_node *convolution)
{
    const pf_value *weights = pf_node_input(convolution, 1);
    for (int64_t i = 2; i < pf_value_rank(weights); i++)
        if (pf_value_size(weights, (size_t)i) != 1)
            return false;
    return pf_value_rank(weights) != PF_UNKNOWN;
}

static bool reaches_convolution(const pf_value *value, int *budget)
{
    /* An optimiser removes these, or merges them into their neighbours. */
    static const char *const transparent[] = {"Identity", "Dropout", "Cast",    "Pad",
                                              "Mul",      "Div",     "Reshape", NULL};
    /* Functions are inlined, so what lies beyond one counts as a convolution. */
    if (!value || (value->is_output && value->scope->function))
        return value != NULL;
    for (size_t i = 0; i < value->users.count; i++) {
        const pf_node *user = value->users.items[i];
        if (--*budget < 0 || user->callee || (pf_node_is(user, "Conv") && !has_kernel_of_one(user)))
            return true;
        if (pf_node_is_one_of(user, transparent) &&
            reaches_convolution(pf_node_output(user, 0), budget))
            return true;
    }
    return false;
}

bool pf_feeds_spatial_convolution(const pf_value *value)
{
    int budget = MAX_VISITS;
    return reaches_convolution(value, &budget);
}

bool pf_exported_by_torch_up_to(const pf_graph *graph, long major, long minor)
{
    const Onnx__ModelProto *model = graph->model->proto;
    const char *version = pf_or_empty(model->producer_version);
    char *end;
    long found_major = strtol(version, &end, 10);
    if (!pf_equal(model->producer_name, "pytorch") || end == version || *end != '.')
        return false;
    return found_major < major || (found_major == major && strtol(end + 1, NULL, 10) <= minor);
}
