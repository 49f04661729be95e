/* Raising. A node takes the steps up that its operator has, and no others are needed. */
#include <inttypes.h>

#include "base/checked.h"
#include "opset/conversion.h"
#include "opset/step.h"

enum {
    OLDEST_OPSET = 7, /* that can be raised */
};

static bool is_behind(const pf_conversion *job, const pf_scope *scope)
{
    return scope->opset != 0 && scope->opset < job->opset;
}

static int64_t lowest_opset_behind(const pf_conversion *job)
{
    int64_t lowest = 0;
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        if (is_behind(job, scope) && (lowest == 0 || scope->opset < lowest))
            lowest = scope->opset;
    }
    return lowest;
}

/* Refuses unknown operators, and lists the nodes that need a step. */
static pf_nodes survey(pf_conversion *job)
{
    pf_nodes changing = {0};
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        if (!is_behind(job, scope))
            continue;
        PF_EACH_NODE(node, scope) {
            if (!pf_is_standard_domain(node->proto->domain) || node->callee)
                continue;
            if (!pf_node_schema(node) && !pf_is_unversioned(node))
                pf_conversion_refuse(job, node,
                                     pf_format(job->arena,
                                               "opset %" PRId64 " of ONNX has no such operator",
                                               scope->opset));
            else if (pf_change_next(node, job->opset, NULL))
                PF_PUSH(job->arena, &changing, node);
        }
    }
    return changing;
}

static bool take_steps(pf_carry *carry, int64_t opset)
{
    const pf_node *node = carry->original;
    if (pf_has_references(node->proto))
        return pf_carry_refuse(carry, "it refers to an attribute whose value cannot be put in");
    if (!pf_node_is(node, "Scan") && (!pf_node_input(node, 0) || !pf_node_output(node, 0)))
        return pf_carry_refuse(carry, "it lacks its input or its output");
    for (const pf_change *step = NULL; (step = pf_change_next(node, opset, step));)
        if (!step->up(carry))
            return false;
    return true;
}

static bool put_back(pf_carry *carry, pf_node *node)
{
    if (carry->in_place) {
        *node->proto = *carry->node;
        return true;
    }
    pf_carry_close(carry);
    return pf_submit(carry->targets, carry->patch, PF_ALLOW_HARM) == PF_APPLIED ||
           pf_carry_refuse(carry, "it has outputs or subgraphs that its operator does not have");
}

static void carry_node(pf_conversion *job, pf_node *node)
{
    pf_patch patch;
    pf_carry carry = pf_carry_start(node, job->opset, job->targets, &patch);
    if (take_steps(&carry, job->opset) && !pf_carry_is_idle(&carry) && put_back(&carry, node))
        job->rewritten++;
    if (carry.refusal)
        pf_conversion_refuse(job, node, carry.refusal);
}

/* Up to IR version 3 every initializer had to be an input too. From 4 that would let a caller
 * override it, and runtimes would stop treating weights as constants. */
static void unlist_initializers(pf_scope *scope)
{
    Onnx__GraphProto *proto = scope->proto;
    size_t kept = 0;
    for (size_t i = 0; i < proto->n_input; i++) {
        const pf_value *value = pf_map_get(&scope->values, pf_or_empty(proto->input[i]->name));
        if (!value->initializer)
            proto->input[kept++] = proto->input[i];
    }
    proto->n_input = kept;
}

static void raise_versions(pf_conversion *job)
{
    Onnx__ModelProto *proto = job->model->proto;
    bool lists_initializers = proto->ir_version < PF_FIRST_IR_WITH_PLAIN_INITIALIZERS;
    pf_conversion_set_imports(job);
    for (size_t i = 0; lists_initializers && i < job->graph->scopes.count; i++)
        if (job->graph->scopes.items[i]->proto)
            unlist_initializers(job->graph->scopes.items[i]);
    proto->has_ir_version = true;
    proto->ir_version = pf_max(proto->ir_version, pf_opset_ir_version(job->opset));
}

bool pf_raise_opset(pf_conversion *job, pf_error *error)
{
    if (!pf_conversion_index(job, error))
        return false;
    job->from = lowest_opset_behind(job);
    if (job->from == 0)
        return true;
    if (job->from < OLDEST_OPSET)
        pf_conversion_refuse(job, NULL,
                             pf_format(job->arena,
                                       "it is at opset %" PRId64 ", and raising starts at %d",
                                       job->from, OLDEST_OPSET));
    pf_conversion_check_reach(job);
    if (job->refusals.count > 0)
        return true;

    job->model->changed = true;
    pf_nodes changing = survey(job);
    if (changing.count > 0 && !pf_infer_shapes(job->graph, error))
        return false;
    for (size_t i = 0; i < changing.count; i++)
        if (!changing.items[i]->removed)
            carry_node(job, changing.items[i]);
    pf_graph_commit(job->graph);
    raise_versions(job);
    return true;
}
