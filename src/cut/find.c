/* Chooses the nodes of the tail, and the tensors at the cut. */
#include "cut/cut.h"
#include "shape/infer.h"
#include "shape/type.h"
#include "target/operand.h"

enum {
    USUAL_RANK = 4,
    MOST_PIECES = 2, /* of one tensor; for more, the cut takes the whole */
    MOST_NARROWINGS = 8,
};

/* What holds for a node, or for one in its subgraphs or its function. */
typedef enum mark {
    FAILS = 1 << 0,
    FALLS_BACK = 1 << 1,
    UNTRIED = 1 << 2,
    LAYER = 1 << 3,
    RANDOM = 1 << 4,
    /* These two are only for the main graph. */
    AFTER_LAYER = 1 << 5,
    BEFORE_LAYER = 1 << 6,
} mark;

typedef struct finder {
    const pf_cut_request *request;
    const pf_scope *main;
    pf_arena *arena;
    unsigned char *marks;                   /* by node id */
    bool *varies, *sized_by_data, *shunned; /* by value id */
    const pf_type *input;                   /* of the model's first input */
    bool has_dynamic_inputs;
} finder;

static size_t read_count(const pf_node *node)
{
    return node->proto->n_input + node->captures.count;
}

/* Its inputs, and then what its subgraphs read. NULL for an input that is left out. */
static pf_value *read_at(const pf_node *node, size_t index)
{
    size_t inputs = node->proto->n_input;
    return index < inputs ? node->inputs[index] : node->captures.items[index - inputs];
}

static bool any_output(const pf_node *node, const bool *by_value)
{
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (node->outputs[i] && by_value[node->outputs[i]->id])
            return true;
    return false;
}

/* ---- Marks ---- */

static unsigned own_marks(const pf_node *node, pf_outcome outcome)
{
    static const char *const layers[] = {
        "Conv",      "ConvTranspose", "ConvInteger", "QLinearConv",   "DeformConv",
        "Gemm",      "MatMul",        "Einsum",      "MatMulInteger", "QLinearMatMul",
        "Attention", "LSTM",          "GRU",         "RNN",           NULL};
    static const char *const random[] = {"RandomNormal",
                                         "RandomNormalLike",
                                         "RandomUniform",
                                         "RandomUniformLike",
                                         "Bernoulli",
                                         "Multinomial",
                                         NULL};
    if (pf_value_is_constant(pf_node_output(node, 0)))
        return outcome >= PF_WRONG_VALUES ? FAILS : 0;
    return (outcome >= PF_WRONG_VALUES ? FAILS : 0) | (outcome == PF_FALLBACK ? FALLS_BACK : 0) |
           (outcome == PF_UNTRIED ? UNTRIED : 0) | (pf_node_is_one_of(node, layers) ? LAYER : 0) |
           (pf_node_is_one_of(node, random) ? RANDOM : 0);
}

static void add_marks(finder *state, pf_node *node, unsigned marks, pf_nodes *pending)
{
    if ((state->marks[node->id] & marks) == marks)
        return;
    state->marks[node->id] |= marks;
    PF_PUSH(state->arena, pending, node);
}

static void mark_nodes(finder *state)
{
    const pf_scopes *scopes = &state->request->graph->scopes;
    pf_nodes pending = {0};
    for (size_t i = 0; i < scopes->count; i++)
        PF_EACH_NODE(node, scopes->items[i])
            add_marks(state, node, own_marks(node, state->request->outcomes[node->id]), &pending);
    while (pending.count > 0) {
        const pf_node *node = pending.items[--pending.count];
        if (node->scope->owner)
            add_marks(state, node->scope->owner, state->marks[node->id], &pending);
        for (size_t i = 0; i < node->scope->callers.count; i++)
            add_marks(state, node->scope->callers.items[i], state->marks[node->id], &pending);
    }
}

static void follow_node(finder *state, const pf_node *node)
{
    static const char *const selectors[] = {"NonZero", "NonMaxSuppression", "Unique", "Compress",
                                            NULL};
    bool varies = state->marks[node->id] & RANDOM,
         is_sized_by_data = pf_node_is_one_of(node, selectors);
    for (size_t i = 0; i < read_count(node); i++) {
        const pf_value *read = read_at(node, i);
        varies = varies || (read && state->varies[read->id]);
        is_sized_by_data = is_sized_by_data || (read && state->sized_by_data[read->id]);
        if (pf_value_producer(read) && state->marks[read->producer->id] & (LAYER | AFTER_LAYER))
            state->marks[node->id] |= AFTER_LAYER;
    }
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const pf_value *output = node->outputs[i];
        if (!output)
            continue;
        state->varies[output->id] = varies && !pf_value_is_constant(output);
        state->sized_by_data[output->id] = is_sized_by_data && !pf_type_is_static(output->type);
    }
}

static void follow_inputs(finder *state)
{
    for (size_t i = state->main->inputs.count; i-- > 0;) {
        const pf_value *input = state->main->inputs.items[i];
        if (input->initializer)
            continue;
        state->varies[input->id] = true;
        state->input = input->type;
        state->has_dynamic_inputs |= !pf_type_is_static(input->type);
    }
    PF_EACH_NODE(node, state->main)
        follow_node(state, node);
}

/* ---- The nodes that leave the device ---- */

static void take_followers(const finder *state, bool *leaves)
{
    PF_EACH_NODE(node, state->main)
        for (size_t i = 0; !leaves[node->id] && i < read_count(node); i++) {
            const pf_node *source = pf_value_producer(read_at(node, i));
            leaves[node->id] = source && leaves[source->id];
        }
}

/* A node that is slow, or only not known to run, is not worth the layers after it. */
static void take_doubtful(finder *state, bool *leaves)
{
    for (const pf_node *node = state->main->last; node; node = node->previous) {
        unsigned marks = state->marks[node->id];
        bool is_wanted = marks & BEFORE_LAYER || (marks & LAYER && !(marks & FALLS_BACK));
        if (leaves[node->id])
            continue;
        leaves[node->id] = !is_wanted && any_output(node, state->varies) &&
                           (marks & FALLS_BACK || (marks & UNTRIED && marks & AFTER_LAYER));
        for (size_t i = 0; is_wanted && i < read_count(node); i++) {
            const pf_value *read = read_at(node, i);
            if (pf_value_producer(read) && !state->sized_by_data[read->id])
                state->marks[read->producer->id] |= BEFORE_LAYER;
        }
    }
}

static bool *find_leavers(finder *state)
{
    bool *leaves = PF_NEW_ARRAY(state->arena, bool, state->request->graph->node_count);
    PF_EACH_NODE(node, state->main)
        leaves[node->id] = state->marks[node->id] & FAILS;
    take_followers(state, leaves);
    take_doubtful(state, leaves);
    take_followers(state, leaves);
    return leaves;
}

/* ---- The tensors at the cut ---- */

static bool is_original(const pf_snapshot *original, const pf_value *value)
{
    const pf_value *then =
        original->scope ? pf_map_get(&original->scope->values, value->name) : NULL;
    return !original->scope || (then && then->id < original->value_count);
}

static bool suits_a_device(const finder *state, const pf_value *value)
{
    const pf_type *type = value->type, *input = state->input;
    for (size_t i = 0; i < type->rank; i++)
        if (pf_dim_is(type->dims[i], 0))
            return false;
    if (state->request->needs_batch_axis && input->rank > 0 &&
        (type->rank < 2 || !pf_dim_equal(type->dims[0], input->dims[0])))
        return false;
    return (type->element == PF_FLOAT || type->element == PF_FLOAT16 ||
            (type->element == input->element && pf_element_is_real(type->element))) &&
           type->rank > 0 && (type->rank <= USUAL_RANK || type->rank <= input->rank) &&
           (pf_type_is_static(type) ||
            (state->has_dynamic_inputs && !state->sized_by_data[value->id]));
}

/* The tail computes any other value anew. That is too dear for a layer, and wrong for a draw. */
static bool may_cross(const finder *state, const pf_value *value)
{
    if (!state->varies[value->id] || !is_original(&state->request->original, value))
        return false;
    if (value->as_output)
        return value->as_output->type != NULL;
    return value->type->ranked && value->type->element != PF_UNDEFINED &&
           (state->marks[value->producer->id] & RANDOM ||
            (!state->shunned[value->id] &&
             (state->marks[value->producer->id] & LAYER || suits_a_device(state, value))));
}

static bool gives_what_is_wanted(const finder *state, const pf_node *node, const bool *wanted)
{
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (node->outputs[i] && wanted[node->outputs[i]->id] && !may_cross(state, node->outputs[i]))
            return false;
    return true;
}

bool pf_is_known_shape(const pf_node *node)
{
    const pf_value *output = pf_node_output(node, 0);
    return (pf_node_is(node, "Shape") || pf_node_is(node, "Size")) && output &&
           pf_type_is_constant(output->type);
}

pf_part pf_empty_part(const pf_graph *graph, pf_arena *arena)
{
    return (pf_part){.has_node = PF_NEW_ARRAY(arena, bool, graph->node_count),
                     .has_value = PF_NEW_ARRAY(arena, bool, graph->value_count)};
}

static void add_node(const finder *state, pf_part *part, const pf_node *node, bool with_reads)
{
    part->has_node[node->id] = true;
    part->nodes += any_output(node, state->varies);
    part->layers += (state->marks[node->id] & LAYER) != 0;
    for (size_t i = 0; with_reads && i < read_count(node); i++)
        if (read_at(node, i))
            part->has_value[read_at(node, i)->id] = true;
}

static void add_to_front(const finder *state, pf_cut *cut, const pf_node *node)
{
    for (size_t i = node->proto->n_output; !cut->tail.has_node[node->id] && i-- > 0;) {
        pf_value *output = node->outputs[i];
        if (!output || !cut->tail.has_value[output->id])
            continue;
        cut->front.has_value[output->id] = true;
        PF_PUSH(state->arena, &cut->tensors, output);
    }
    if (any_output(node, cut->front.has_value))
        add_node(state, &cut->front, node, true);
}

/* Works back from the outputs, so each part has only what it needs. */
static void divide(const finder *state, pf_cut *cut)
{
    cut->front = pf_empty_part(cut->graph, state->arena);
    cut->tail = pf_empty_part(cut->graph, state->arena);
    cut->tensors = (pf_values){0};
    for (size_t i = 0; i < state->main->outputs.count; i++)
        cut->tail.has_value[state->main->outputs.items[i]->id] = true;
    for (const pf_node *node = state->main->last; node; node = node->previous) {
        if (any_output(node, cut->tail.has_value) &&
            (cut->leaves[node->id] || !gives_what_is_wanted(state, node, cut->tail.has_value)))
            add_node(state, &cut->tail, node, !pf_is_known_shape(node));
        add_to_front(state, cut, node);
    }
    pf_value **tensors = cut->tensors.items;
    for (size_t low = 0, high = cut->tensors.count; low + 1 < high; low++) {
        pf_value *first = tensors[low];
        tensors[low] = tensors[--high];
        tensors[high] = first;
    }
}

static const pf_value *whole_of(const pf_value *piece)
{
    static const char *const pickers[] = {"Gather", "Slice", "Split", NULL};
    const pf_node *node = piece->producer;
    return pf_node_is_one_of(node, pickers) && !piece->as_output ? pf_node_input(node, 0) : NULL;
}

/* A detector that picks the scores of each class would have an output for each. */
static bool shun_pieces(finder *state, const pf_values *tensors)
{
    size_t *pieces = PF_NEW_ARRAY(state->arena, size_t, state->request->graph->value_count);
    bool any = false;
    for (size_t i = 0; i < tensors->count; i++) {
        pieces[tensors->items[i]->id] += MOST_PIECES; /* it crosses anyway */
        if (whole_of(tensors->items[i]))
            pieces[whole_of(tensors->items[i])->id]++;
    }
    for (size_t i = 0; i < tensors->count; i++) {
        const pf_value *piece = tensors->items[i], *whole = whole_of(piece);
        bool is_all = pf_node_is(piece->producer, "Split") && piece->producer->proto->n_output == 1;
        if (whole && state->varies[whole->id] && (is_all || pieces[whole->id] > MOST_PIECES))
            any = state->shunned[piece->id] = true;
    }
    return any;
}

/* Apart, the nodes of a pool would no longer tell what was meant. */
static void shun_insides_of_pools(finder *state)
{
    const pf_sites *sites = state->request->sites;
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site =
            sites->items[i]->stand_in ? sites->items[i]->stand_in : sites->items[i];
        for (size_t j = 0; site->origin != PF_ORIGIN_UNREADABLE && j < site->nodes.count; j++) {
            const pf_value *value = pf_node_output(site->nodes.items[j], 0);
            if (value && value != site->pool.output && value != site->pool.indices)
                state->shunned[value->id] = true;
        }
    }
}

pf_cut pf_find_cut(const pf_cut_request *request, pf_arena *arena)
{
    const pf_graph *graph = request->graph;
    finder state = {.request = request, .main = graph->main, .arena = arena, .input = &pf_any_type};
    state.sized_by_data = PF_NEW_ARRAY(arena, bool, graph->value_count);
    state.marks = PF_NEW_ARRAY(arena, unsigned char, graph->node_count);
    state.varies = PF_NEW_ARRAY(arena, bool, graph->value_count);
    state.shunned = PF_NEW_ARRAY(arena, bool, graph->value_count);
    mark_nodes(&state);
    follow_inputs(&state);
    shun_insides_of_pools(&state);
    pf_cut cut = {.graph = graph, .leaves = find_leavers(&state)};
    divide(&state, &cut);
    for (int round = 0; round < MOST_NARROWINGS && shun_pieces(&state, &cut.tensors); round++)
        divide(&state, &cut);
    return cut;
}
