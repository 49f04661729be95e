/* Axes that are declared dynamic, but work at one size or a few.
 *
 * The axes become variables, and each pair of sizes that a node needs to be equal an equation. One
 * that holds at no large size is a candidate. Inference at sample sizes then has the last word. */
#include <inttypes.h>

#include "recognise/source.h"
#include "reshape/fit.h"

enum {
    MAX_AXES = 32,
    MAX_EQUATIONS = 512,
    LARGE = 2048,
    PERIOD = 512, /* no network has a larger stride */
};

typedef struct sample {
    int64_t batch, height, width;
} sample;

/* In pairs. An axis that works at both sizes of a pair is dynamic. */
static const sample samples[] = {
    {2, 64, 96}, {3, 96, 64}, {3, 7, 12}, {2, 12, 7}, {2, 1920, 2560}, {3, 2560, 1920},
};

typedef struct free_axis {
    const pf_value *input;
    size_t index;
    const char *name; /* axes with one name have one size; may be NULL */
} free_axis;

typedef struct equation {
    const pf_node *node;
    pf_dim left, right;
    bool broadcast;
    uint32_t axes;           /* bit n for variable n + 1 */
    unsigned passed, failed; /* bit n for sample n */
} equation;

typedef struct survey {
    pf_algebra algebra;
    const bool *inner, *kept; /* by node id */
    free_axis axes[MAX_AXES];
    size_t axis_count;
    pf_map seen;
    size_t equation_count;
    PF_VECTOR(equation *) candidates;
    equation **candidate_at;  /* by node id */
    const pf_node *uncropped; /* see lacks_its_crop */
    const sample *sample;     /* NULL while the axes are variables */
    int64_t sizes[MAX_AXES];  /* at which equations are read */
} survey;

static bool is_fed(const pf_value *input)
{
    return !input->initializer && input->type && input->type->ranked;
}

bool pf_has_dynamic_axis(const pf_graph *graph, size_t first)
{
    for (size_t i = 0; i < graph->main->inputs.count; i++) {
        const pf_value *input = graph->main->inputs.items[i];
        for (size_t axis = first; is_fed(input) && axis < input->type->rank; axis++)
            if (input->type->dims[axis].term)
                return true;
    }
    return false;
}

static int64_t size_in(const sample *sizes, const free_axis *axis)
{
    return axis->index == 0 ? sizes->batch : axis->index == 3 ? sizes->width : sizes->height;
}

/* MAX_AXES where there is no room for another. */
static size_t find_axis(survey *state, const pf_value *input, size_t index)
{
    const Onnx__TensorShapeProto__Dimension *dim = pf_declared_shape(input->as_input)->dim[index];
    bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                 *pf_or_empty(dim->dim_param) && !pf_equal(dim->dim_param, "?");
    size_t i = 0;
    for (; i < state->axis_count; i++)
        if (named ? pf_equal(state->axes[i].name, dim->dim_param)
                  : state->axes[i].input == input && state->axes[i].index == index)
            return i;
    if (i < MAX_AXES)
        state->axes[state->axis_count++] = (free_axis){input, index, named ? dim->dim_param : NULL};
    return i;
}

static const pf_type *input_type(void *context, const pf_value *input)
{
    survey *state = context;
    pf_type *type = pf_type_declared(&state->algebra, input->as_input);
    for (size_t i = 0; !input->initializer && i < type->rank; i++) {
        size_t axis = type->dims[i].term ? find_axis(state, input, i) : MAX_AXES;
        if (axis == MAX_AXES)
            continue;
        int64_t size = size_in(state->sample ? state->sample : samples, &state->axes[axis]);
        type->dims[i] =
            state->sample ? pf_number(size) : pf_variable(&state->algebra, axis + 1, size);
    }
    return type;
}

static uint32_t axes_of(pf_dim dim)
{
    if (pf_dim_variable(dim) == 0)
        return 0;
    uint32_t axes = dim.term->kind == PF_TERM_SYMBOL ? 1U << (dim.term->variable - 1) : 0;
    for (size_t i = 0; i < dim.term->count; i++)
        axes |= axes_of(dim.term->operands[i]);
    return axes;
}

static pf_dim look_up_size(void *context, pf_dim variable)
{
    const survey *state = context;
    return pf_number(state->sizes[variable.term->variable - 1]);
}

static pf_dim value_of(survey *state, pf_dim dim)
{
    return pf_dim_substitute(&state->algebra, dim, look_up_size, state);
}

/* Each axis is `apart` larger than the one before. */
static bool holds_at(survey *state, const equation *needed, int64_t size, int64_t apart)
{
    for (size_t i = 0; i < state->axis_count; i++)
        state->sizes[i] = size + (int64_t)i * apart;
    pf_dim left = value_of(state, needed->left), right = value_of(state, needed->right);
    return pf_dim_equal(left, right) ||
           (needed->broadcast && (pf_dim_is(left, 1) || pf_dim_is(right, 1)));
}

static bool holds_when_large(survey *state, const equation *needed, int64_t apart)
{
    for (int64_t size = LARGE; size < LARGE + PERIOD; size++)
        if (holds_at(state, needed, size, apart))
            return true;
    return false;
}

/* A line such as x + y[..., :x.size(3)] fits its operands at any size. If the nodes do not, dynamo
 * has dropped a crop or a pad that did nothing at the traced size. */
static bool lacks_its_crop(survey *state, const equation *needed)
{
    if (!needed->left.term || !needed->right.term || pf_node_is(needed->node, "Reshape") ||
        state->kept[needed->node->id] || !pf_source_reads_size(needed->node, state->algebra.arena))
        return false;
    for (int64_t size = LARGE; size < LARGE + PERIOD; size++)
        if (!holds_at(state, needed, size, PERIOD))
            return true;
    return false;
}

/* The sizes of two inputs may well depend on each other. */
static bool spans_inputs(const survey *state, uint32_t axes)
{
    const pf_value *input = NULL;
    for (size_t i = 0; i < state->axis_count; i++) {
        if (!(axes >> i & 1))
            continue;
        if (input && input != state->axes[i].input)
            return true;
        input = state->axes[i].input;
    }
    return false;
}

static bool is_new(survey *state, pf_dim left, pf_dim right)
{
    pf_arena *arena = state->algebra.arena;
    const pf_dim key[] = {left, right};
    if (state->equation_count == MAX_EQUATIONS || pf_map_get_bytes(&state->seen, key, sizeof key))
        return false;
    state->equation_count++;
    *pf_map_slot_bytes(arena, &state->seen, pf_copy(arena, key, 1, sizeof key), sizeof key) = state;
    return true;
}

static void examine(survey *state, const equation *needed, bool opaque)
{
    pf_arena *arena = state->algebra.arena;
    if (opaque || !holds_when_large(state, needed, PERIOD)) {
        equation *candidate = pf_copy(arena, needed, 1, sizeof *needed);
        state->candidate_at[needed->node->id] = candidate;
        PF_PUSH(arena, &state->candidates, candidate);
    } else if (!state->uncropped && lacks_its_crop(state, needed)) {
        state->uncropped = needed->node;
    }
}

static pf_dim equate(void *context, pf_step *step, pf_dim left, pf_dim right, bool broadcast)
{
    survey *state = context;
    size_t id = step->node->id;
    equation needed = {step->node, left, right, broadcast, .axes = axes_of(left) | axes_of(right)};
    bool opaque = pf_dim_is_opaque(left) || pf_dim_is_opaque(right);
    bool varies_on_both_sides = left.term && right.term;
    if (!step->conditional && !state->inner[id] && !state->candidate_at[id] &&
        !(varies_on_both_sides && (opaque || spans_inputs(state, needed.axes))) &&
        is_new(state, left, right))
        examine(state, &needed, opaque);
    if (!varies_on_both_sides)
        return left.term ? right : left;
    return opaque || (broadcast && right.term->example > left.term->example)
               ? (pf_dim_is_opaque(right) ? left : right)
               : left;
}

static void equate_cell_counts(void *context, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    if (!pf_node_is(step->node, "Reshape") || !input->ranked || step->proto->n_output == 0 ||
        !step->outputs[0] || !step->outputs[0]->ranked)
        return;
    pf_dim before = pf_dim_product(step->algebra, input->dims, input->rank);
    pf_dim after = pf_dim_product(step->algebra, step->outputs[0]->dims, step->outputs[0]->rank);
    if (!pf_dim_equal(before, after))
        equate(context, step, before, after, false);
}

static void note_outcome(void *context, pf_step *step)
{
    survey *state = context;
    equation *candidate = state->candidate_at[step->node->id];
    if (!candidate)
        return;
    bool known = true;
    for (size_t i = 0; i < step->proto->n_input; i++)
        known = known && (!pf_has_input(step, i) || pf_type_is_static(step->inputs[i]));
    unsigned bit = 1U << (state->sample - samples);
    candidate->failed |= step->conflict ? bit : 0;
    candidate->passed |= known && !step->conflict ? bit : 0;
}

static bool is_confirmed(const equation *candidate)
{
    for (size_t i = 0; i < PF_COUNT(samples); i += 2)
        if ((candidate->passed >> i & 3) == 3)
            return false;
    return (candidate->failed & (candidate->failed - 1)) != 0;
}

/* Whether a stride hides a step of each axis, so that none is held to a single size. */
static bool has_slack(survey *state, const equation *needed)
{
    for (size_t axis = 0; axis < state->axis_count; axis++) {
        bool slack = !(needed->axes >> axis & 1);
        for (int64_t size = LARGE; !slack && size < LARGE + 2; size++) {
            holds_at(state, needed, size, 0);
            pf_dim left = value_of(state, needed->left), right = value_of(state, needed->right);
            state->sizes[axis]++;
            slack = (left.term || needed->left.term) &&
                    pf_dim_equal(left, value_of(state, needed->left));
            slack |= needed->right.term && pf_dim_equal(right, value_of(state, needed->right));
        }
        if (!slack)
            return false;
    }
    return true;
}

static const char *axes_text(const survey *state, uint32_t axes)
{
    pf_text text = {.arena = state->algebra.arena};
    for (size_t i = 0; i < state->axis_count; i++) {
        const free_axis *axis = &state->axes[i];
        if (!(axes >> i & 1))
            continue;
        pf_text_format(&text, "%saxis %zu of '%s'", text.length > 0 ? " and " : "", axis->index,
                       axis->input->name);
    }
    return text.length > 0 ? text.bytes : "an axis";
}

static const char *sizes_text(survey *state, const equation *needed)
{
    int64_t least = 0, most = 0;
    bool single = needed->axes && (needed->axes & (needed->axes - 1)) == 0;
    /* Where the other size is 1 it would broadcast, which is not what the node was traced with. */
    equation exact = *needed;
    exact.broadcast = needed->broadcast && needed->left.term && needed->right.term;
    for (int64_t size = 1; single && size < LARGE; size++) {
        most = holds_at(state, &exact, size, 0) ? size : most;
        least = least > 0 ? least : most;
    }
    if (least == 0)
        return "at the sizes that it was traced with";
    if (least == most)
        return pf_format(state->algebra.arena, "at a size of %" PRId64, most);
    return pf_format(state->algebra.arena, "at sizes up to %" PRId64, most);
}

static pf_misfit describe(survey *state, const equation *needed)
{
    pf_arena *arena = state->algebra.arena;
    const char *axes = axes_text(state, needed->axes);
    bool both_vary = needed->left.term && needed->right.term;
    if (both_vary && holds_when_large(state, needed, 0))
        return (pf_misfit){needed->node, pf_format(arena, "it runs only where %s are equal", axes),
                           false, NULL};
    /* PyTorch's own network may have such a range, as after a pool of 7x7 that is meant so. */
    bool may_be_meant = (both_vary && needed->broadcast) || pf_node_is(needed->node, "Gemm") ||
                        pf_node_is(needed->node, "MatMul");
    bool several = (needed->axes & (needed->axes - 1)) != 0;
    const char *sizes = sizes_text(state, needed);
    return (pf_misfit){needed->node,
                       pf_format(arena, "%s %s declared dynamic, but this node runs only %s", axes,
                                 several ? "are" : "is", sizes),
                       !may_be_meant || !has_slack(state, needed), NULL};
}

/* Inference raises its doubt for every need of equal sizes but a Reshape's. */
static bool may_have_limit(const pf_graph *graph)
{
    if (!pf_has_dynamic_axis(graph, 0))
        return false;
    for (size_t i = 0; !graph->sizes_in_doubt && i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            const pf_value *data = pf_node_is(node, "Reshape") ? pf_node_input(node, 0) : NULL;
            if (data && data->type && !pf_type_is_static(data->type))
                return true;
        }
    }
    return graph->sizes_in_doubt;
}

bool pf_find_limit(pf_graph *graph, const pf_sites *sites, const bool *kept, pf_misfit *limit,
                   pf_error *error)
{
    *limit = (pf_misfit){0};
    if (!may_have_limit(graph))
        return true;
    survey state = {.algebra.arena = graph->arena,
                    .inner = pf_inner_nodes(graph, sites),
                    .kept = kept,
                    .candidate_at = PF_NEW_ARRAY(graph->arena, equation *, graph->node_count)};
    const pf_observer symbolic = {
        .context = &state, .input = input_type, .after = equate_cell_counts, .equate = equate};
    const pf_observer sampling = {.context = &state, .input = input_type, .after = note_outcome};
    if (!pf_infer_aside(graph, &state.algebra, &symbolic, error))
        return false;
    for (size_t i = 0; state.candidates.count > 0 && i < PF_COUNT(samples); i++) {
        state.sample = &samples[i];
        if (!pf_infer_aside(graph, &state.algebra, &sampling, error))
            return false;
    }
    for (size_t i = 0; i < state.candidates.count && !limit->certain; i++) {
        if (!is_confirmed(state.candidates.items[i]))
            continue;
        pf_misfit found = describe(&state, state.candidates.items[i]);
        *limit = found.certain || !limit->node ? found : *limit;
    }
    if (!limit->node && state.uncropped)
        *limit = (pf_misfit){state.uncropped,
                             "it runs only at some sizes, though its line of source reads a size; "
                             "a crop or a pad that did nothing at the traced size is missing",
                             true,
                             "export the model again at an odd size; or --keep this node if "
                             "PyTorch takes no other sizes either"};
    return true;
}
