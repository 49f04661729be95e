/* Lowering. A node takes its steps down and must then fit the older schema; else a mend has to. */
#include <inttypes.h>

#include "base/checked.h"
#include "op/fit.h"
#include "opset/conversion.h"
#include "opset/inline.h"
#include "opset/ir.h"
#include "opset/step.h"

static bool is_all_ones(const Onnx__AttributeProto *attribute)
{
    for (size_t i = 0; i < attribute->n_ints; i++)
        if (attribute->ints[i] != 1)
            return false;
    return true;
}

static bool is_default(const pf_node *node, const Onnx__AttributeProto *attribute)
{
    const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), attribute->name);
    if (!setting || pf_attribute_is_reference(attribute))
        return false;
    if (setting->text)
        return pf_attribute_is(node->proto, setting->name, "", setting->text);
    if (setting->has_number)
        return setting->number == (attribute->has_f ? attribute->f : (double)attribute->i);
    return pf_equal(setting->name, "dilations") && is_all_ones(attribute);
}

/* Unless the change has a step, the default of a new attribute is the old behaviour. */
static void drop_what_says_nothing(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const Onnx__NodeProto *old = carry->original->proto;
    const pf_schema *schema = pf_schema_of("", node->op_type, carry->patch->opset);
    for (size_t i = 0; i < old->n_attribute; i++)
        if (!pf_schema_attribute(schema, old->attribute[i]->name) &&
            is_default(carry->original, old->attribute[i]))
            pf_attribute_remove(carry->arena, node, old->attribute[i]->name);
    while (node->n_input > 0 && !*node->input[node->n_input - 1] &&
           !pf_schema_input(schema, node->n_input - 1))
        node->n_input--;
}

/* Whether the older opset can spell the node. Its types and attributes may still not fit. */
static bool step_down(pf_carry *carry)
{
    const pf_node *node = carry->original;
    if (!pf_can_build(carry->patch, node->proto->op_type, PF_UNDEFINED))
        return pf_carry_refuse(carry, "opset %" PRId64 " has no such operator",
                               carry->patch->opset);
    for (const pf_change *step = NULL; (step = pf_change_back(node, carry->patch->opset, step));) {
        if (pf_has_references(node->proto))
            return pf_carry_refuse(carry, "it takes an attribute from its caller");
        if (!pf_node_has_ports(node, pf_node_schema(node)) || !pf_node_output(node, 0))
            return pf_carry_refuse(carry, "it lacks an input or an output, or has too many");
        if (!step->down(carry))
            return false;
    }
    drop_what_says_nothing(carry);
    return true;
}

/* How one node gets down. */
typedef struct descent {
    pf_patch patch; /* without nodes if the node stays as it is */
    const pf_mend *mend;
    const char *refusal;
} descent;

static void try_steps(const pf_conversion *job, pf_node *node, descent *way)
{
    pf_carry carry = pf_carry_start(node, job->opset, job->targets, &way->patch);
    if (!step_down(&carry)) {
        way->refusal = carry.refusal;
    } else if (pf_carry_is_idle(&carry)) {
        way->refusal = pf_node_misfit(node, job->opset, job->arena);
    } else {
        pf_carry_close(&carry);
        way->refusal = pf_patch_misfit(&way->patch);
    }
}

static void try_mend(const pf_conversion *job, pf_node *node, const pf_mend *mend, descent *way)
{
    pf_carry carry = pf_carry_start(node, job->opset, job->targets, &way->patch);
    pf_mending mending = {.node = node, .patch = &way->patch};
    if (step_down(&carry) && !carry.placed)
        mending.written = carry.node;
    else
        pf_carry_start(node, job->opset, job->targets, &way->patch);
    if (pf_mend_write(mend, &mending)) {
        way->mend = mend;
        way->refusal = NULL;
    } else if (mending.refusal && !pf_equal(mending.refusal, way->refusal)) {
        way->refusal = pf_format(job->arena, "%s; and %s", way->refusal, mending.refusal);
    }
}

static descent find_way(const pf_conversion *job, pf_node *node)
{
    descent way = {0};
    if (node->scope->opset <= job->opset || node->callee || node->removed ||
        !pf_is_standard_domain(node->proto->domain))
        return way;
    const pf_schema *schema = pf_node_schema(node);
    if (!schema && !pf_is_unversioned(node))
        way.refusal = pf_format(job->arena, "opset %" PRId64 " of ONNX has no such operator",
                                node->scope->opset);
    if (!schema || schema->since <= job->opset)
        return way;
    try_steps(job, node, &way);
    const pf_mends *mends = pf_list_mends(node, job->targets->rules);
    for (size_t i = 0; way.refusal && i < mends->count; i++)
        if (pf_mend_is_plain(mends->items[i]))
            try_mend(job, node, mends->items[i], &way);
    return way;
}

static void note_mend(pf_conversion *job, const pf_mend *mend, const pf_node *node)
{
    for (size_t i = 0; i < job->mends.count; i++) {
        pf_mend_use *use = &job->mends.items[i];
        if (use->mend == mend && pf_node_is(use->first, node->proto->op_type)) {
            use->count++;
            return;
        }
    }
    PF_PUSH(job->arena, &job->mends, (pf_mend_use){mend, node, 1});
}

static void lower_node(pf_conversion *job, pf_node *node)
{
    descent way = find_way(job, node);
    if (!way.refusal && way.patch.nodes.count == 0)
        return;
    if (!way.refusal && pf_submit(job->targets, &way.patch, PF_ALLOW_HARM) != PF_APPLIED)
        way.refusal = "it has outputs or subgraphs that the older operator does not have";
    if (way.refusal) {
        pf_conversion_refuse(job, node, way.refusal);
        return;
    }
    job->rewritten++;
    if (way.mend)
        note_mend(job, way.mend, node);
}

static void lower_scopes(pf_conversion *job)
{
    pf_nodes nodes = {0};
    for (size_t i = 0; i < job->graph->scopes.count; i++)
        PF_EACH_NODE(node, job->graph->scopes.items[i])
            PF_PUSH(job->arena, &nodes, node);
    for (size_t i = 0; i < nodes.count; i++)
        lower_node(job, nodes.items[i]);
}

/* In a function, inference knows only what holds for all calls, which may be too little. */
static bool needs_inlining(const pf_conversion *job)
{
    if (!pf_ir_holds_functions(job->model->proto, job->ir_version))
        return true;
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        for (pf_node *node = scope->root->function ? scope->first : NULL; node; node = node->next)
            if (find_way(job, node).refusal)
                return true;
    }
    return false;
}

/* Inlined nodes are read at the model's opset. */
static void check_functions_agree(pf_conversion *job)
{
    int64_t opset = job->graph->main->opset;
    for (size_t i = 0; opset > 0 && i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        for (pf_node *node = scope->opset != opset ? scope->first : NULL; node; node = node->next)
            if (pf_is_standard_domain(node->proto->domain) && !node->callee &&
                pf_node_schema(node) != pf_schema_of("", node->proto->op_type, opset))
                pf_conversion_refuse(job, node,
                                     "its function and the model import different versions of it");
    }
}

static bool analyse(pf_conversion *job, pf_error *error)
{
    if (!pf_conversion_index(job, error))
        return false;
    for (size_t i = 0; i < job->graph->scopes.count; i++)
        if (job->graph->scopes.items[i]->opset > job->opset)
            job->from = pf_max(job->from, job->graph->scopes.items[i]->opset);
    return job->from == 0 || pf_infer_shapes(job->graph, error);
}

bool pf_lower_opset(pf_conversion *job, pf_error *error)
{
    Onnx__ModelProto *proto = job->model->proto;
    if (!analyse(job, error))
        return false;
    pf_conversion_check_reach(job);
    if (job->from > PF_NEWEST_OPSET || proto->ir_version > PF_NEWEST_IR_VERSION)
        pf_conversion_refuse(job, NULL, "its opset or its IR version is newer than poolfix knows");
    bool inlines = job->refusals.count == 0 && needs_inlining(job);
    if (inlines)
        check_functions_agree(job);
    if (job->refusals.count > 0)
        return true;

    job->model->changed = true;
    job->inlined = inlines ? proto->n_functions : 0;
    if (inlines && !(pf_inline_functions(job->graph, error) && analyse(job, error)))
        return false;
    lower_scopes(job);
    if (job->refusals.count == 0)
        pf_ir_check_types(job);
    pf_graph_commit(job->graph);
    if (job->from > 0)
        pf_conversion_set_imports(job);
    proto->ir_version = pf_min(proto->ir_version, job->ir_version);
    return true;
}
