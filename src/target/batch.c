/* Infers the graph for a batch of 2, while each Shape says 1. */
#include "target/batch.h"

#include "shape/downstream.h"
#include "shape/step.h"
#include "target/idiom.h"
#include "target/operand.h"

enum {
    REAL_BATCH = 2
};

typedef struct simulation {
    pf_algebra algebra;
    bool has_batch, fails;
} simulation;

bool pf_reshapes_by_size(const pf_node *node)
{
    const pf_value *target = pf_node_is(node, "Reshape") ? pf_node_input(node, 1) : NULL;
    return target && target->type && target->type->items && !pf_type_is_constant(target->type);
}

static const pf_type *with_real_batch(void *context, const pf_value *input)
{
    simulation *state = context;
    pf_type *type = pf_type_like(&state->algebra, input->type, input->type->element);
    for (size_t axis = 0; axis < type->rank; axis++) {
        if (!type->dims[axis].term)
            continue;
        state->has_batch |= axis == 0;
        type->dims[axis] = axis == 0 ? pf_number(REAL_BATCH) : pf_unknown(&state->algebra, 1);
    }
    return type;
}

/* `real` is the Shape's type with the graph's own symbols. */
static const pf_type *made_up(simulation *state, const pf_type *real)
{
    pf_type *type = pf_type_of_list(&state->algebra, real->items, real->count);
    for (size_t i = 0; i < type->count; i++) {
        int64_t size;
        type->items[i] = pf_dim_value(real->items[i], NULL, 1, 1, &size)
                             ? pf_number(size)
                             : pf_unknown(&state->algebra, 0);
    }
    return type;
}

/* A Reshape, a broadcast or a Conv may run on, though its sizes do not fit. */
static void after(void *context, pf_step *step)
{
    static const char *const strict[] = {"Concat", "Gemm", "MatMul", NULL};
    simulation *state = context;
    const pf_node *node = step->node;
    const pf_type *real = pf_node_output(node, 0) ? node->outputs[0]->type : NULL;
    state->fails |= step->conflict && !step->conditional && pf_node_is_one_of(node, strict);
    if (pf_node_is(node, "Shape") && real && real->items && !pf_serves_resize_like(node))
        step->outputs[0] = made_up(state, real);
}

static bool loses_the_batch(const pf_type *real, const pf_type *got)
{
    for (size_t axis = 0; real && got && real->rank == got->rank && axis < real->rank; axis++)
        if (real->dims[axis].term && pf_dim_is(got->dims[axis], 1))
            return true;
    return false;
}

bool pf_hides_made_up_batch(pf_graph *graph)
{
    simulation state = {.algebra.arena = graph->arena};
    pf_arena *scratch = pf_arena_child(graph->arena);
    const pf_values all = pf_all_values(graph, scratch);
    pf_value *real = PF_NEW_ARRAY(scratch, pf_value, all.count);
    bool is_wrong = false, was_in_doubt = graph->sizes_in_doubt;
    for (size_t i = 0; i < all.count; i++) {
        real[i] = *all.items[i];
        is_wrong |= pf_reshapes_by_size(real[i].producer);
    }
    const pf_observer observer = {.context = &state, .input = with_real_batch, .after = after};
    pf_error unused;
    bool is_inferred = pf_infer_observed(graph, &state.algebra, &observer, &unused);
    for (size_t i = 0; i < all.count; i++) {
        is_wrong |= real[i].is_output && loses_the_batch(real[i].type, all.items[i]->type);
        *all.items[i] = real[i];
    }
    graph->sizes_in_doubt = was_in_doubt;
    pf_arena_free(scratch);
    return is_inferred && state.has_batch && is_wrong && !state.fails;
}
