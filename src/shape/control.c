/* If, Loop, Scan, and calls of local functions. */
#include "graph/call.h"
#include "shape/inference.h"

enum {
    MAX_CALL_DEPTH = 48,
    MAX_WIDENINGS = 4,
};

static const pf_type *result_of(const pf_scope *scope, size_t slot)
{
    return slot < scope->outputs.count ? pf_type_or_any(scope->outputs.items[slot]) : &pf_any_type;
}

/* The element type of a subgraph's input, which no run can change. */
static const pf_type *declared_element(pf_step *step, const pf_value *input)
{
    return pf_type_unranked(step->algebra,
                            pf_type_declared(step->algebra, input->as_input)->element);
}

static void infer_branch(pf_step *step, pf_scope *scope, bool certain)
{
    step->inference->conditionals += !certain;
    pf_infer_scope(step->inference, scope);
    step->inference->conditionals -= !certain;
}

void pf_infer_subscopes_blindly(pf_step *step)
{
    for (size_t i = 0; i < step->node->subscopes.count; i++) {
        pf_scope *scope = step->node->subscopes.items[i];
        for (size_t j = 0; j < scope->inputs.count; j++)
            scope->inputs.items[j]->type = declared_element(step, scope->inputs.items[j]);
        infer_branch(step, scope, false);
    }
}

void pf_rule_if(pf_step *step)
{
    pf_scope *yes = pf_node_subscope(step->node, "then_branch"),
             *no = pf_node_subscope(step->node, "else_branch");
    if (!yes || !no) {
        pf_infer_subscopes_blindly(step);
        return;
    }
    const pf_type *condition = pf_in(step, 0);
    pf_scope *taken = NULL;
    if (condition->count == 1 && pf_type_is_constant(condition))
        taken = condition->items[0].offset ? yes : no;
    infer_branch(step, yes, taken == yes);
    infer_branch(step, no, taken == no);
    for (size_t i = 0; i < step->proto->n_output; i++)
        step->outputs[i] = taken ? result_of(taken, i)
                                 : pf_type_join(step->algebra, result_of(yes, i), result_of(no, i));
}

/* The values that a loop carries from one iteration to the next. */
typedef struct carried {
    pf_scope *body;
    size_t count;
    size_t first_input, first_result; /* among the node's and the body's inputs; in its outputs */
} carried;

/* Whether the type that an iteration starts with covers the one that it ends with. An unknown made
 * for this loop, with an id above `first_own`, covers any size. */
static bool covers(const pf_type *start, const pf_type *end, size_t first_own)
{
    if (start->ranked && (!end->ranked || start->rank != end->rank))
        return false;
    for (size_t i = 0; i < start->rank; i++) {
        const pf_term *term = start->dims[i].term;
        if (!pf_dim_equal(start->dims[i], end->dims[i]) && !(term && term->id > first_own))
            return false;
    }
    return true;
}

static bool widen(pf_step *step, const carried *loop, size_t first_own)
{
    bool widened = false;
    for (size_t i = 0; i < loop->count; i++) {
        pf_value *input = loop->body->inputs.items[loop->first_input + i];
        const pf_type *end = result_of(loop->body, loop->first_result + i);
        if (covers(input->type, end, first_own))
            continue;
        input->type = pf_type_like(step->algebra, pf_type_join(step->algebra, input->type, end),
                                   input->type->element);
        widened = true;
    }
    return widened;
}

/* Infers the body with types that hold in every iteration, and sets the carried outputs. */
static void settle(pf_step *step, const carried *loop)
{
    pf_value **inputs = loop->body->inputs.items + loop->first_input;
    size_t first_own = step->algebra->term_count;
    for (size_t i = 0; i < loop->count; i++) {
        const pf_type *initial = pf_in(step, loop->first_input + i);
        inputs[i]->type = initial->element ? pf_type_like(step->algebra, initial, initial->element)
                                           : declared_element(step, inputs[i]);
    }
    for (int round = 0;; round++) {
        bool last = round == MAX_WIDENINGS || step->inference->budget <= 0;
        for (size_t i = 0; last && i < loop->count; i++)
            inputs[i]->type = declared_element(step, inputs[i]);
        infer_branch(step, loop->body, true);
        if (last || !widen(step, loop, first_own))
            break;
    }
    for (size_t i = 0; i < loop->count; i++) {
        const pf_type *end = result_of(loop->body, loop->first_result + i);
        pf_out(step, i,
               pf_type_like(step->algebra,
                            pf_type_join(step->algebra, pf_in(step, loop->first_input + i), end),
                            inputs[i]->type->element));
    }
}

static const pf_type *stacked(pf_step *step, const pf_type *one, int64_t position, pf_dim length)
{
    size_t axis;
    if (!one->ranked || !pf_resolve_axis(position, one->rank + 1, &axis))
        return pf_type_unranked(step->algebra, one->element);
    pf_dim dims[PF_MAX_RANK + 1];
    for (size_t i = 0; i <= one->rank; i++)
        dims[i] = i == axis ? length : one->dims[i - (i > axis)];
    return pf_type_new(step->algebra, one->element, one->rank + 1, dims);
}

void pf_rule_loop(pf_step *step)
{
    pf_scope *body = pf_node_subscope(step->node, "body");
    if (!body || step->proto->n_input < 2 || body->inputs.count != step->proto->n_input) {
        pf_infer_subscopes_blindly(step);
        return;
    }
    carried loop = {body, body->inputs.count - 2, 2, 1};
    for (size_t i = 0; i < 2; i++) {
        const pf_type *declared = pf_type_declared(step->algebra, body->inputs.items[i]->as_input);
        body->inputs.items[i]->type = pf_type_like(step->algebra, declared, i ? PF_BOOL : PF_INT64);
    }
    settle(step, &loop);
    pf_dim trips = pf_unknown(step->algebra, 0);
    for (size_t i = loop.count; i < step->proto->n_output; i++)
        step->outputs[i] = stacked(step, result_of(body, i + 1), 0, trips);
}

static int64_t scan_axis(const pf_step *step, const char *attribute, size_t index)
{
    pf_ints axes = pf_attribute_ints(step->proto, attribute);
    return index < axes.count ? axes.items[index] : 0;
}

static const pf_type *one_slice(pf_step *step, const pf_type *all, int64_t position, pf_dim *length)
{
    size_t axis;
    if (!pf_resolve_axis(position, all->rank, &axis))
        return pf_type_unranked(step->algebra, all->element);
    pf_dim dims[PF_MAX_RANK];
    for (size_t i = 0; i + 1 < all->rank; i++)
        dims[i] = all->dims[i + (i >= axis)];
    *length = all->dims[axis];
    return pf_type_new(step->algebra, all->element, all->rank - 1, dims);
}

void pf_rule_scan(pf_step *step)
{
    pf_scope *body = pf_node_subscope(step->node, "body");
    size_t inputs = step->proto->n_input;
    size_t scanned = (size_t)pf_attribute_int(step->proto, "num_scan_inputs", 0);
    if (!body || step->opset < 9 || scanned > inputs || body->inputs.count != inputs) {
        pf_infer_subscopes_blindly(step);
        return;
    }
    carried loop = {body, inputs - scanned, 0, 0};
    pf_dim length = pf_unknown(step->algebra, 0);
    for (size_t i = loop.count; i < inputs; i++)
        body->inputs.items[i]->type = one_slice(
            step, pf_in(step, i), scan_axis(step, "scan_input_axes", i - loop.count), &length);
    settle(step, &loop);
    for (size_t i = loop.count; i < step->proto->n_output; i++)
        step->outputs[i] = stacked(step, result_of(body, i),
                                   scan_axis(step, "scan_output_axes", i - loop.count), length);
}

const Onnx__NodeProto *pf_bind_references(pf_inference *inference, const Onnx__NodeProto *node)
{
    const pf_call *call = inference->call;
    if (!call)
        return NULL;
    Onnx__NodeProto *bound = pf_copy(inference->scratch, node, 1, sizeof *node);
    pf_call_bind(inference->scratch, bound, call->node, call->function->function);
    return pf_has_references(bound) ? NULL : bound;
}

static bool can_follow(const pf_inference *inference, const pf_scope *function)
{
    for (const pf_call *call = inference->call; call; call = call->caller)
        if (call->function == function)
            return false;
    return inference->budget > 0 && inference->depth < MAX_CALL_DEPTH;
}

void pf_rule_call(pf_step *step)
{
    pf_inference *inference = step->inference;
    pf_scope *function = step->node->callee;
    if (!can_follow(inference, function)) {
        inference->skipped_a_call = true;
        step->understood = false;
        return;
    }
    for (size_t i = 0; i < function->inputs.count; i++)
        function->inputs.items[i]->type = pf_in(step, i);
    pf_call call = {step->proto, function, inference->call};
    inference->call = &call;
    pf_infer_scope(inference, function);
    inference->call = call.caller;
    for (size_t i = 0; i < step->proto->n_output; i++)
        step->outputs[i] = result_of(function, i);
}
