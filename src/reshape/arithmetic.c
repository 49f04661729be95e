/* Sizes that a dynamic export computes wrongly as it runs.
 *
 * Dynamo works every size out from the input's shape, by a formula that it also declares. After a
 * baked adaptive kernel, or a ceil_mode pool that can drop a window, that formula holds only at
 * sizes like the traced one. And both exporters write Python's // as Div, which rounds a negative
 * number the other way. Inference runs with those numbers put right, and the nodes that use them
 * get the results. */
#include "op/schema.h"
#include "recognise/source.h"
#include "reshape/curve.h"
#include "reshape/fit.h"
#include "reshape/formula.h"
#include "reshape/numbers.h"
#include "reshape/plan.h"
#include "shape/downstream.h"

enum {
    MAX_ROUNDS = 8,
    WIDEST_MARGIN = 2,
    LARGEST_DIFFERENCE = 64, /* between two sizes that are to be made equal */
};

/* Why a number is not what the file computes. The graver flaw of two is passed on. */
typedef enum flaw {
    SOUND,
    STALE,       /* it is the declared size of a tensor that has another */
    ROUNDED,     /* by dynamo, which names the Python operator */
    MAYBE_STALE, /* the same number could be the network's own arithmetic */
    MAYBE_ROUNDED,
    AMBIGUOUS, /* it is the true size of another tensor as well, and is left as it is */
} flaw;

typedef struct auditor {
    pf_plan *plan;
    const pf_task *task;
    pf_algebra *algebra;
    pf_curves curves;
    pf_map symbols;
    const bool *inner, *serving;               /* by node id */
    const bool *after_pool, *after_arithmetic; /* by value id */
    const pf_type **input_types, **as_written; /* by value id; those of the first round */
    flaw *flaws;                               /* by value id */
    size_t first_pool;                         /* its node's id; no tensor before it is stale */
    /* By declared curve. `stale` has true sizes, from the round before and from this one. */
    pf_map stale, next_stale, sound, independent;
    pf_map undeclared; /* true curves that differ from what is declared */
    bool exact;        /* the file computes one of those, so its formulas have been put right */
    bool final, changed;
} auditor;

static void *find(const pf_map *map, const pf_curve *curve)
{
    return curve ? pf_map_get_bytes(map, &curve, sizeof curve) : NULL;
}

static void enter(auditor *state, pf_map *map, const pf_curve *curve, pf_dim size)
{
    pf_arena *arena = state->algebra->arena;
    if (!find(map, curve))
        *pf_map_slot_bytes(arena, map, pf_copy(arena, &curve, 1, sizeof curve), sizeof curve) =
            pf_copy(arena, &size, 1, sizeof size);
}

static bool is_arithmetic(const pf_node *node)
{
    static const char *const operators[] = {"Add", "Sub", "Mul", "Div", "Max", "Min"};
    const pf_value *output = pf_node_output(node, 0);
    if (!output || !output->type || output->type->element != PF_INT64 || output->type->count != 1)
        return false;
    for (size_t i = 0; i < PF_COUNT(operators); i++)
        if (pf_node_is(node, operators[i]))
            return true;
    return false;
}

/* The nodes that poolfix adds are named after dynamo's, with a slash. */
static bool is_dynamos(const pf_node *node)
{
    return pf_is_from_dynamo(node) && !strchr(pf_or_empty(node->proto->name), '/');
}

bool pf_has_unsteady_size(const pf_site *site)
{
    const pf_intent *intent = &site->pool.intent;
    for (size_t i = 0; site->origin != PF_ORIGIN_UNREADABLE && i < intent->rank; i++)
        if ((intent->ceil_mode && pf_axis_can_drop_window(&intent->axes[i])) ||
            (intent->axes[i].adaptive > 0 && pf_is_from_dynamo(site->pool.node)))
            return true;
    return false;
}

static bool divides_a_difference(const pf_node *node)
{
    const pf_node *source = pf_value_producer(pf_node_input(node, 0));
    if (!pf_node_is(node, "Div") || !is_arithmetic(node))
        return false;
    while (pf_node_is(source, "Cast"))
        source = pf_value_producer(pf_node_input(source, 0));
    const pf_value *subtrahend = pf_node_is(source, "Sub") ? pf_node_input(source, 1) : NULL;
    return pf_node_is(source, "Neg") ||
           (subtrahend && subtrahend->producer && !pf_node_is(subtrahend->producer, "Constant") &&
            !pf_node_is(subtrahend->producer, "Mod"));
}

/* False if there is nothing to look for. */
static bool find_sources(const pf_task *task, pf_values *pools, pf_values *numbers)
{
    const pf_graph *graph = task->graph;
    bool rounds = false;
    for (size_t i = 0; i < task->sites->count; i++)
        if (pf_has_unsteady_size(task->sites->items[i]) &&
            pf_is_from_dynamo(task->sites->items[i]->pool.node))
            PF_PUSH(graph->arena, pools, task->sites->items[i]->pool.output);
    PF_EACH_NODE(node, graph->main) {
        if (!is_arithmetic(node))
            continue;
        rounds = rounds || divides_a_difference(node);
        PF_PUSH(graph->arena, numbers, node->outputs[0]);
    }
    return pools->count > 0 || rounds;
}

static const char *name_of(const Onnx__TensorShapeProto__Dimension *dim)
{
    bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
    return named && *pf_or_empty(dim->dim_param) ? dim->dim_param : NULL;
}

static pf_dim new_axis(auditor *state, const pf_value *input, size_t axis, size_t number)
{
    pf_arena *arena = state->algebra->arena;
    const char *name = name_of(pf_declared_shape(input->as_input)->dim[axis]);
    pf_quantity *quantity = PF_NEW(arena, pf_quantity);
    *quantity =
        (pf_quantity){.variable = pf_variable(state->algebra, number, pf_curve_start(number)),
                      .value = input,
                      .axis = axis,
                      .name = name};
    const pf_term *term = quantity->variable.term;
    pf_register_quantity(state->plan, term, quantity);
    if (name)
        *pf_map_slot_bytes(arena, &state->symbols, name, strlen(name)) = &quantity->variable;
    enter(state, &state->independent, pf_curve_of(&state->curves, quantity->variable),
          quantity->variable);
    return quantity->variable;
}

/* Returns whether some axis is dynamic. */
static bool set_inputs(auditor *state)
{
    const pf_values *inputs = &state->task->graph->main->inputs;
    size_t count = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const pf_value *input = inputs->items[i];
        pf_type *type = pf_type_declared(state->algebra, input->as_input);
        for (size_t axis = 0; !input->initializer && axis < type->rank; axis++)
            if (type->dims[axis].term)
                type->dims[axis] = new_axis(state, input, axis, ++count);
        state->input_types[input->id] = type;
    }
    return count > 0;
}

static const pf_type *input_type(void *context, const pf_value *input)
{
    const auditor *state = context;
    return state->input_types[input->id];
}

/* False where dynamo declares no formula. */
static bool read_declared(auditor *state, const pf_value *value, size_t axis, pf_dim *size)
{
    const Onnx__TensorShapeProto *shape =
        pf_declared_shape(value->as_output ? value->as_output : value->as_info);
    int64_t number;
    if (!shape || axis >= shape->n_dim)
        return false;
    if (pf_declared_size(shape->dim[axis], &number)) {
        *size = pf_number(number);
        return true;
    }
    const char *formula = name_of(shape->dim[axis]);
    return formula && pf_read_formula(formula, &state->symbols, state->algebra, size);
}

static void compare_with_declaration(auditor *state, const pf_value *value, const pf_type *type)
{
    for (size_t axis = 0; axis < type->rank; axis++) {
        pf_dim size = type->dims[axis], formula;
        if (!read_declared(state, value, axis, &formula) || !formula.term)
            continue;
        const pf_curve *declared = pf_curve_of(&state->curves, formula);
        const pf_curve *real = pf_curve_of(&state->curves, size);
        if (!declared || !real)
            continue;
        bool after_pool = state->after_pool[value->id],
             computed = state->after_arithmetic[value->id];
        if (declared != real && !computed)
            enter(state, &state->undeclared, real, size);
        if (declared == real && (!computed || value->producer->id < state->first_pool)) {
            enter(state, after_pool ? &state->sound : &state->independent, real, size);
        } else if (declared != real && (after_pool || computed) &&
                   !find(&state->next_stale, declared)) {
            const pf_dim *before = find(&state->stale, declared);
            state->changed |= !before || !pf_dim_equal(*before, size);
            enter(state, &state->next_stale, declared, size);
        }
    }
}

static void set_item(pf_step *step, pf_dim item)
{
    pf_type *type = pf_out_like(step, step->outputs[0], PF_INT64);
    if (pf_type_reserve_items(step->algebra, type))
        type->items[0] = item;
}

static bool is_cut_towards_zero(auditor *state, pf_dim dividend, int64_t divisor)
{
    const pf_curve *curve = dividend.term ? pf_curve_of(&state->curves, dividend) : NULL;
    bool differs = false;
    for (size_t i = 0; curve && i < PF_CURVE_POINTS; i++) {
        if (curve->values[i] < -LARGEST_DIFFERENCE || curve->values[i] > LARGEST_DIFFERENCE)
            return false;
        differs = differs || (curve->values[i] < 0 && curve->values[i] % divisor != 0);
    }
    return differs;
}

static flaw round_down(auditor *state, pf_step *step)
{
    const pf_type *left = pf_in(step, 0), *right = pf_in(step, 1);
    if (!pf_node_is(step->node, "Div") || left->count != 1 || right->count != 1 ||
        right->items[0].term || right->items[0].offset < 2 ||
        !is_cut_towards_zero(state, left->items[0], right->items[0].offset))
        return SOUND;
    set_item(step, pf_dim_div(step->algebra, left->items[0], right->items[0]));
    /* TorchScript writes torch.div(..., rounding_mode="trunc") alike. */
    return pf_source_is_floor_division(step->node) ? ROUNDED : MAYBE_ROUNDED;
}

static flaw graver(flaw left, flaw right)
{
    return left > right ? left : right;
}

/* Whether some tensor really has this size. */
static bool is_true_size(const auditor *state, const pf_curve *curve)
{
    return find(&state->undeclared, curve) || find(&state->sound, curve) ||
           find(&state->independent, curve);
}

/* Whether a node outside the formula uses the number, on a line that reads a size undivided. */
static bool is_used_as_read(const pf_value *number, pf_arena *arena)
{
    for (size_t i = 0; i < number->users.count; i++) {
        const pf_node *user = number->users.items[i];
        if (!is_arithmetic(user) && pf_source_reads_size(user, arena) &&
            !pf_source_divides(user, arena))
            return true;
    }
    return false;
}

/* Dynamo folds the 1 of x.size(2) - 1 into the formula, so no node computes the size itself. */
static bool correct_margin(auditor *state, pf_step *step, pf_dim written)
{
    if (!written.term || !is_used_as_read(step->node->outputs[0], state->algebra->arena))
        return false;
    for (int64_t margin = 1; margin <= WIDEST_MARGIN; margin++) {
        pf_dim size = pf_dim_add(state->algebra, written, pf_number(margin));
        const pf_curve *curve = pf_curve_of(&state->curves, size);
        const pf_dim *real = find(&state->stale, curve);
        if (real && !is_true_size(state, curve)) {
            set_item(step, pf_dim_sub(state->algebra, *real, pf_number(margin)));
            return true;
        }
    }
    return false;
}

static flaw correct_number(auditor *state, pf_step *step, flaw inherited)
{
    const pf_value *output = step->node->outputs[0];
    flaw own = graver(inherited, round_down(state, step));
    const pf_type **written = &state->as_written[output->id];
    *written = *written ? *written : step->outputs[0];
    if (!is_dynamos(step->node) || (*written)->count != 1)
        return own;
    const pf_curve *curve = pf_curve_of(&state->curves, (*written)->items[0]);
    const pf_dim *real = find(&state->stale, curve);
    bool undeclared = find(&state->undeclared, curve), sound = find(&state->sound, curve);
    bool is_true_too = is_true_size(state, curve);
    state->exact |= undeclared && !real && !sound && !find(&state->independent, curve);
    if (real && !is_true_too) {
        set_item(step, *real);
        return pf_source_divides(step->node, step->algebra->arena) ? MAYBE_STALE : STALE;
    }
    if (!is_true_too)
        return own == SOUND && correct_margin(state, step, (*written)->items[0]) ? STALE : own;
    step->outputs[0] = *written;
    return real && real->term && !state->exact ? AMBIGUOUS : SOUND;
}

static pf_repair *add_repair(auditor *state, pf_node *node, flaw found)
{
    static const char *const problems[] = {
        "a size that is computed by a formula which holds only at sizes like the traced one",
        "a // of a negative size that is written as Div, which rounds the other way,",
    };
    bool rounded = found == ROUNDED || found == MAYBE_ROUNDED;
    pf_arena *arena = state->algebra->arena;
    pf_repair *repair = PF_NEW(arena, pf_repair);
    *repair = (pf_repair){.node = node,
                          .verdict = found >= MAYBE_STALE ? PF_GUESSED : PF_FORCED,
                          .problem = problems[rounded],
                          .reason = rounded ? "Python's //" : "the size of a pooled tensor"};
    PF_PUSH(arena, &state->plan->repairs, repair);
    return repair;
}

static void add_edit(auditor *state, pf_repair *repair, const pf_step *step, size_t slot,
                     const pf_list *now)
{
    pf_arena *arena = state->algebra->arena;
    const pf_port *port = pf_schema_input(pf_node_schema(step->node), slot);
    const pf_type *type = pf_in(step, slot);
    pf_edit *edit = PF_NEW(arena, pf_edit);
    *edit = (pf_edit){.kind = type->rank == 1 ? PF_EDIT_LIST : PF_EDIT_NUMBER,
                      .role = port ? port->name : "operand",
                      .slot = slot,
                      .element = type->element,
                      .was.count = now->count,
                      .now = *now};
    /* An item without an expression is read from the old list. */
    for (size_t i = 0; i < now->count; i++)
        edit->was.items[i] = pf_dim_is_opaque(now->items[i]) ? now->items[i] : pf_number(-1);
    PF_PUSH(arena, &repair->edits, edit);
}

static flaw flaw_of_inputs(const auditor *state, const pf_step *step)
{
    flaw found = SOUND;
    for (size_t slot = 0; slot < step->proto->n_input; slot++)
        if (step->node->inputs[slot])
            found = graver(found, state->flaws[step->node->inputs[slot]->id]);
    return found;
}

static void repair_use(auditor *state, pf_step *step, flaw found)
{
    pf_repair *repair = add_repair(state, step->node, found);
    if (found == AMBIGUOUS) {
        repair->verdict = PF_BEYOND_REPAIR;
        repair->problem = "a computed size is true of one tensor and stale for another";
    }
    for (size_t slot = 0; found != AMBIGUOUS && slot < step->proto->n_input; slot++) {
        if (!step->node->inputs[slot] || state->flaws[step->node->inputs[slot]->id] == SOUND)
            continue;
        pf_list now = pf_step_list(step, NULL, slot);
        if (now.counted)
            add_edit(state, repair, step, slot, &now);
        else
            repair->verdict = PF_BEYOND_REPAIR;
    }
}

/* The true size of the neighbouring axes of `data` that were declared to multiply to `size`. */
static bool find_product(auditor *state, const pf_value *data, pf_dim size, size_t *first,
                         pf_dim *real)
{
    const pf_curve *wanted = pf_curve_of(&state->curves, size);
    pf_dim product = *real = pf_number(1), declared;
    for (size_t axis = *first; wanted && axis < data->type->rank; axis++) {
        if (!read_declared(state, data, axis, &declared))
            return false;
        product = pf_dim_mul(state->algebra, product, declared);
        *real = pf_dim_mul(state->algebra, *real, data->type->dims[axis]);
        if (pf_curve_of(&state->curves, product) == wanted) {
            *first = axis + 1;
            return true;
        }
    }
    return false;
}

/* Dynamo multiplies a product of sizes out, so that its factors are no longer there to correct. */
static bool correct_merged_axes(auditor *state, pf_step *step)
{
    const pf_value *data = pf_node_input(step->node, 0), *output = pf_node_output(step->node, 0);
    if (!pf_node_is(step->node, "Reshape") || !data || !output || !state->after_pool[data->id])
        return false;
    pf_list now = pf_step_list(step, NULL, 1);
    pf_list sizes = {.count = now.count};
    bool differs = false;
    for (size_t i = 0, first = 0; i < now.count; i++) {
        pf_dim declared, *real = &sizes.items[i];
        if (!read_declared(state, output, i, &declared) ||
            !find_product(state, data, declared, &first, real) || pf_dim_is_opaque(*real))
            return false;
        if (!now.items[i].term)
            continue;
        differs |= pf_curve_of(&state->curves, *real) != pf_curve_of(&state->curves, now.items[i]);
        now.items[i] = *real;
    }
    if (!differs)
        return false;
    pf_out_shaped(step, step->outputs[0]->element, sizes.count, sizes.items);
    if (state->final)
        add_edit(state, add_repair(state, step->node, STALE), step, 1, &now);
    return true;
}

static bool passes_numbers_on(const pf_step *step)
{
    const pf_type *output = step->outputs[0];
    return output->items && !pf_element_is_real(output->element) && output->rank <= 2 &&
           !pf_node_is(step->node, "Range");
}

static void after(void *context, pf_step *step)
{
    auditor *state = context;
    const pf_node *node = step->node;
    const pf_value *output = pf_node_output(node, 0);
    if (!output || !step->outputs[0] || node->scope != node->scope->graph->main)
        return;
    flaw found = flaw_of_inputs(state, step);
    bool exempt = state->inner[node->id] || state->task->kept[node->id];
    state->flaws[output->id] = SOUND;
    if (passes_numbers_on(step))
        state->flaws[output->id] = !exempt && step->outputs[0]->count == 1 && is_arithmetic(node)
                                       ? correct_number(state, step, found)
                                       : found;
    else if (!exempt && !state->serving[node->id] && !correct_merged_axes(state, step) &&
             found != SOUND && state->final)
        repair_use(state, step, found);
    compare_with_declaration(state, output, step->outputs[0]);
}

/* Two sizes that a node needs to be equal are, or else the limits of the model will say so. */
static pf_dim equate(void *context, pf_step *step, pf_dim left, pf_dim right, bool broadcast)
{
    (void)context;
    (void)step;
    if (pf_dim_is_opaque(left) || pf_dim_is_opaque(right))
        return pf_dim_is_opaque(left) ? right : left;
    return !right.term || (broadcast && left.term && left.term->example == 1) ? right : left;
}

pf_plan *pf_plan_arithmetic(const pf_task *task, pf_error *error)
{
    pf_graph *graph = task->graph;
    pf_arena *arena = graph->arena;
    pf_plan *plan = PF_NEW(arena, pf_plan);
    *plan = (pf_plan){.algebra.arena = arena, .origin = "the exporter"};
    pf_values pools = {0}, numbers = {0};
    if (!pf_was_traced(graph) || !find_sources(task, &pools, &numbers))
        return plan;
    auditor state = {.plan = plan,
                     .task = task,
                     .algebra = &plan->algebra,
                     .curves.algebra = &plan->algebra,
                     .inner = pf_inner_nodes(graph, task->sites),
                     .serving = pf_serving_nodes(graph, task->sites),
                     .after_pool = pf_mark_downstream(graph, &pools, NULL, arena),
                     .after_arithmetic = pf_mark_downstream(graph, &numbers, NULL, arena),
                     .input_types = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count),
                     .as_written = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count),
                     .flaws = PF_NEW_ARRAY(arena, flaw, graph->value_count),
                     .first_pool = pools.count > 0 ? pools.items[0]->producer->id : 0,
                     .changed = true};
    const pf_observer observer = {
        .context = &state, .input = input_type, .after = after, .equate = equate};
    state.final = !set_inputs(&state);
    pf_follow_aten_intents(task->sites, false);
    for (int round = 0; !state.final; round++) {
        state.final = !state.changed || round == MAX_ROUNDS;
        state.changed = false;
        state.stale = state.next_stale;
        state.next_stale = (pf_map){0};
        if (!pf_infer_aside(graph, state.algebra, &observer, error))
            return NULL;
    }
    pf_follow_aten_intents(task->sites, true);
    return plan;
}
