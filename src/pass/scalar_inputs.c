/* Declares an input without axes as a list of one, for a target that cannot be fed it otherwise.
 * Other runtimes would then refuse the scalar, so every named target must need this. */
#include "op/build.h"
#include "pass/pass.h"
#include "shape/declare.h"
#include "shape/infer.h"

static bool needs_input_axes(const pf_target *target)
{
    return target->needs_input_axes;
}

/* A file that extends built-in targets leaves it to them. */
static bool takes_scalars(const pf_target *target)
{
    return !target->needs_input_axes && target->runtime->extends.count == 0;
}

/* A patch cannot copy a node that has subgraphs, or rename an output. */
static bool can_be_listed(const pf_value *input)
{
    bool can = pf_value_rank(input) == 0 && !input->initializer && !input->is_output;
    for (size_t i = 0; can && i < input->users.count; i++)
        can = input->users.items[i]->subscopes.count == 0;
    return can && input->users.count > 0;
}

static void redirect(const pf_run *run, pf_node *reader, const pf_value *input, const char *scalar)
{
    pf_patch patch = pf_patch_start(reader, run->model->arena);
    Onnx__NodeProto *copy = pf_patch_copy(&patch, reader->proto);
    for (size_t slot = 0; slot < copy->n_input; slot++)
        if (reader->inputs[slot] == input)
            pf_patch_set_input(&patch, copy, slot, scalar);
    pf_submit(&run->targets, &patch, PF_ALLOW_HARM);
}

static void declare_as_list(pf_run *run, pf_value *input)
{
    pf_arena *arena = run->model->arena;
    const size_t count = input->users.count;
    pf_node **readers = pf_copy(run->arena, input->users.items, count, sizeof(pf_node *));
    pf_patch patch = pf_patch_start(run->graph->main->first, arena);
    patch.stem = input->name;
    const char *scalar =
        pf_build_axes(&patch, "Squeeze", "scalar", input->name, PF_INTS(0))->output[0];
    pf_submit(&run->targets, &patch, PF_ALLOW_HARM);
    for (size_t i = 0; i < count; i++)
        if (!readers[i]->removed)
            redirect(run, readers[i], input, scalar);
    pf_declare_apart(input->as_input, arena);
    pf_declare_rank(input->as_input, 1, arena);
    pf_declare_size(input->as_input->type->tensor_type->shape->dim[0], 1);
}

bool pf_pass_scalar_inputs(pf_run *run, pf_error *error)
{
    const pf_targets targets = pf_named_targets_that(&run->targets, needs_input_axes, run->arena);
    if (run->targets.pools_only || targets.count == 0 ||
        pf_named_targets_that(&run->targets, takes_scalars, run->arena).count > 0)
        return true;
    bool has_changed = false;
    for (size_t i = 0; i < run->graph->main->inputs.count; i++) {
        pf_value *input = run->graph->main->inputs.items[i];
        if (!can_be_listed(input))
            continue;
        pf_finding *finding =
            pf_report_port(run->report, &targets, PF_REFUSED, "cannot be fed the scalar", input);
        finding->fix = "the shape [1] for that input";
        finding->fixed = has_changed = true;
        declare_as_list(run, input);
    }
    return !has_changed || pf_pass_analyse(run, error);
}
