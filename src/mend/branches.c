/* An If as the one branch that can be taken, or as both and a Where. The former needs a constant
 * condition, or a reader that takes only one rank; the latter, branches that cannot fail. A branch
 * may hold no call, and no subgraph that stays. */
#include "mend/parts.h"
#include "shape/type.h"

enum {
    MAX_VISITS = 64 /* of readers, and of theirs */
};

typedef struct choice {
    pf_mending *mending;
    pf_scope *branches[2]; /* by the condition's value */
} choice;

static bool read_choice(pf_mending *mending, choice *job)
{
    const pf_node *node = mending->node;
    *job = (choice){.mending = mending};
    for (size_t i = 0; i < node->subscopes.count; i++) {
        pf_scope *branch = node->subscopes.items[i];
        if (branch->outputs.count == node->proto->n_output && branch->inputs.count == 0 &&
            branch->proto->n_sparse_initializer == 0)
            job->branches[pf_equal(branch->attribute, "then_branch")] = branch;
    }
    return job->branches[0] && job->branches[1] && mending->patch->opset == node->scope->opset;
}

/* ---- A branch's nodes, in the scope around it ---- */

typedef struct lifting {
    pf_patch *patch;
    const pf_scope *branch;
    pf_map names; /* the new ones, by the old */
} lifting;

static const char *new_name(lifting *job, const pf_value *value)
{
    if (!value || value->scope != job->branch)
        return value ? value->name : NULL;
    pf_patch *patch = job->patch;
    void **name = pf_map_slot(patch->scratch, &job->names, value->name);
    if (!*name && value->initializer)
        *name = (void *)pf_patch_tensor(
            patch, value->name,
            pf_copy(patch->arena, value->initializer, 1, sizeof *value->initializer));
    else if (!*name)
        *name = pf_patch_name(patch, value->name);
    return *name;
}

/* The names of the branch's results, or NULL. */
static const char **lift(pf_mending *mending, const pf_scope *branch)
{
    pf_patch *patch = mending->patch;
    lifting job = {.patch = patch, .branch = branch};
    pf_nodes nodes = {0};
    if (!pf_scope_sorted(branch, patch->scratch, &nodes, &(pf_error){0}))
        return NULL;
    for (size_t i = 0; i < nodes.count; i++) {
        const pf_node *node = nodes.items[i];
        if (node->subscopes.count > 0 || node->callee || pf_has_references(node->proto) ||
            !pf_is_standard_domain(node->proto->domain)) {
            pf_mend_refuse(mending, "a branch holds a subgraph, a call or a custom operator");
            return NULL;
        }
        Onnx__NodeProto *copy = pf_patch_copy(patch, node->proto);
        copy->name = pf_patch_name(patch, copy->op_type);
        for (size_t j = 0; j < copy->n_input; j++)
            pf_patch_set_input(patch, copy, j, new_name(&job, node->inputs[j]));
        for (size_t j = 0; j < copy->n_output; j++)
            pf_patch_set_output(patch, copy, j, new_name(&job, node->outputs[j]));
    }
    const char **results = PF_NEW_ARRAY(patch->scratch, const char *, branch->outputs.count);
    for (size_t i = 0; i < branch->outputs.count; i++)
        results[i] = new_name(&job, branch->outputs.items[i]);
    return results;
}

static bool finish_with(pf_mending *mending, const pf_scope *branch)
{
    const char **results = lift(mending, branch);
    for (size_t i = 0; results && i < branch->outputs.count; i++)
        if (pf_node_output(mending->node, i))
            pf_mend_output(mending, i, PF_BUILD(mending->patch, "Identity", "result", results[i]));
    return results != NULL;
}

/* ---- One branch ---- */

/* The only rank that a node takes for its first input, or PF_UNKNOWN. */
static int64_t rank_taken_by(const pf_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    if (pf_attribute_ints(proto, "perm").count > 0)
        return (int64_t)pf_attribute_ints(proto, "perm").count;
    if (pf_attribute_ints(proto, "kernel_shape").count > 0)
        return (int64_t)pf_attribute_ints(proto, "kernel_shape").count + 2;
    if (pf_is_listed("Conv ConvTranspose", proto->op_type))
        return pf_value_rank(pf_node_input(node, 1));
    if (pf_is_listed("GRU LSTM RNN", proto->op_type))
        return 3;
    return pf_node_is(node, "Gemm") ? 2 : PF_UNKNOWN;
}

static bool keeps_rank(const pf_node *node)
{
    return (node->proto->n_input == 1 && pf_schema_has(pf_node_schema(node), PF_CELLWISE)) ||
           pf_is_listed("BatchNormalization Dropout Identity InstanceNormalization "
                        "LayerNormalization LogSoftmax Pad Slice Softmax",
                        node->proto->op_type);
}

/* Whether a reader that always runs would fail on this rank. */
static bool rejects_rank(const pf_value *value, int64_t rank, int *visits)
{
    for (size_t i = 0; value && i < value->users.count && --*visits > 0; i++) {
        const pf_node *reader = value->users.items[i];
        if (reader->scope != value->scope || reader->inputs[0] != value || reader->callee ||
            !pf_is_standard_domain(reader->proto->domain) || !pf_node_schema(reader))
            continue;
        int64_t taken = rank_taken_by(reader);
        if ((taken != PF_UNKNOWN && taken != rank) ||
            (keeps_rank(reader) && rejects_rank(pf_node_output(reader, 0), rank, visits)))
            return true;
    }
    return false;
}

static bool leads_nowhere(const choice *job, const pf_scope *branch)
{
    for (size_t i = 0; i < branch->outputs.count; i++) {
        int64_t rank = pf_value_rank(branch->outputs.items[i]);
        if (rank != PF_UNKNOWN &&
            rejects_rank(job->mending->node->outputs[i], rank, &(int){MAX_VISITS}))
            return true;
    }
    return false;
}

/* NULL if either may be taken. */
static const pf_scope *only_branch(const choice *job)
{
    const pf_type *condition = job->mending->node->inputs[0]->type;
    if (condition && condition->count == 1 && pf_type_is_constant(condition))
        return job->branches[condition->items[0].offset != 0];
    bool needs_else = leads_nowhere(job, job->branches[true]);
    return needs_else != leads_nowhere(job, job->branches[false]) ? job->branches[!needs_else]
                                                                  : NULL;
}

static bool write_only_branch(pf_mending *mending)
{
    choice job;
    const pf_scope *branch = read_choice(mending, &job) ? only_branch(&job) : NULL;
    return branch && finish_with(mending, branch);
}

const pf_mend pf_only_branch_mend = {
    .op_types = "If",
    .name = "only-branch",
    .writes = "the only branch that it can take",
    .write = write_only_branch,
    .examples = "13 (float[2,size_1,4] x) => (float[4,2] y) <int64[1] one = {1}> { s = Shape (x) "
                "n = Gather (s, one) c = Equal (n, one) r = If (c) <then_branch = t () => (a) "
                "{ a = Squeeze (x, one) }, else_branch = e () => (b) { b = Identity (x) }> "
                "p = Relu (r) y = Transpose <perm = [1, 0]> (p) }\n"
                "13 (float[2] x) => (float[2] y, float[2] z) <bool c = {0}> { y, z = If (c) "
                "<then_branch = t () => (a, b) { a = Neg (x) b = Abs (x) }, else_branch = e () => "
                "(a, b) <float[2] w = {1, 2}> { a = Mul (x, w) b = Add (a, w) }> }\n",
};

static bool gives(const pf_scope *branch, const char *op_type)
{
    return branch->outputs.count == 1 && pf_node_is(branch->outputs.items[0]->producer, op_type);
}

/* squeeze() of a dynamic axis, which as a rule is 1 at every size that the network is meant for. */
static bool write_squeezed(pf_mending *mending)
{
    choice job;
    return read_choice(mending, &job) && !only_branch(&job) &&
           gives(job.branches[true], "Squeeze") && gives(job.branches[false], "Identity") &&
           finish_with(mending, job.branches[true]);
}

const pf_mend pf_always_squeezed_mend = {
    .op_types = "If",
    .name = "always-squeezed",
    .writes = "its Squeeze",
    .write = write_squeezed,
    .loses = "the inputs at which that axis is not 1, and then fails on them",
    .examples =
        "13 (float[2,4] x) => (float[2] y) <int64[1] one = {1}, int64[1] zero = {0}, "
        "float low = {-1000}> { m = ReduceMax <axes = [1]> (x) r = Relu (m) n = IsNaN (low) "
        "c = Not (n) y = If (c) <then_branch = t () => (float[2] a) { a = Squeeze (r, one) "
        "}, else_branch = e () => (b) { b = Identity (r) }> }\n",
};

/* ---- Both branches ---- */

/* A condition that hangs on sizes may be there to keep a branch from those that it cannot take. */
static bool has_sure_sizes(const pf_value *value, bool allows_dynamic)
{
    if (!value->type || !value->type->ranked)
        return false;
    for (size_t i = 0; i < value->type->rank; i++)
        if (value->type->dims[i].term && !allows_dynamic)
            return false;
    return true;
}

/* Whether it can run, with no effect, on values that its branch was not meant for. */
static bool is_harmless(const pf_node *node, bool allows_dynamic)
{
    const char *op_type = pf_or_empty(node->proto->op_type);
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (node->outputs[i] && !has_sure_sizes(node->outputs[i], allows_dynamic))
            return false;
    if (pf_is_listed("Div Mod", op_type))
        return pf_element_is_real(pf_value_element(pf_node_input(node, 0)));
    if (pf_starts_with(op_type, "Random") || pf_is_listed("Bernoulli Multinomial", op_type) ||
        (pf_node_is(node, "Dropout") && pf_node_input(node, 2)))
        return false;
    /* Indices and sizes that the data decide may be out of range. */
    bool is_cellwise = pf_schema_has(pf_node_schema(node), PF_CELLWISE);
    for (size_t i = !pf_is_listed("ConstantOfShape OneHot Range", op_type);
         !is_cellwise && i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        if (input && !pf_element_is_real(pf_value_element(input)) && !pf_value_is_constant(input))
            return false;
    }
    return true;
}

static bool have_one_shape(const pf_value *left, const pf_value *right)
{
    bool same = has_sure_sizes(left, true) && pf_value_rank(left) == pf_value_rank(right);
    for (size_t i = 0; same && i < left->type->rank; i++)
        same = right->type && pf_dim_equal(left->type->dims[i], right->type->dims[i]);
    return same;
}

/* Whether a Shape or a Size may lie among what it is computed from. */
static bool may_hang_on_sizes(const pf_value *value, int *visits)
{
    const pf_node *node = pf_value_producer(value);
    if (!node)
        return false;
    bool may = --*visits < 0 || pf_node_is(node, "Shape") || pf_node_is(node, "Size");
    for (size_t i = 0; !may && i < node->proto->n_input; i++)
        may = !pf_element_is_real(pf_value_element(node->inputs[i])) &&
              may_hang_on_sizes(node->inputs[i], visits);
    return may;
}

static const char *obstacle_to_both(const choice *job)
{
    const pf_node *node = job->mending->node;
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (!have_one_shape(job->branches[0]->outputs.items[i], job->branches[1]->outputs.items[i]))
            return "its branches may give different shapes";
    bool allows_dynamic = !may_hang_on_sizes(node->inputs[0], &(int){MAX_VISITS});
    for (size_t i = 0; i < 2; i++)
        PF_EACH_NODE(inner, job->branches[i])
            if (!pf_node_schema(inner) || !is_harmless(inner, allows_dynamic))
                return "a branch may fail where it is not taken";
    return NULL;
}

static bool write_both(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    choice job;
    if (!read_choice(mending, &job))
        return false;
    const char *obstacle = obstacle_to_both(&job);
    if (obstacle)
        return pf_mend_refuse(mending, obstacle);
    const char **yes = lift(mending, job.branches[true]), **no = lift(mending, job.branches[false]);
    const char *condition = pf_mend_input(mending, 0);
    if (pf_value_rank(mending->node->inputs[0]) != 0)
        condition = PF_BUILD(patch, "Squeeze", "condition", condition);
    for (size_t i = 0; yes && no && i < mending->node->proto->n_output; i++)
        if (pf_node_output(mending->node, i))
            pf_mend_output(mending, i, PF_BUILD(patch, "Where", "Where", condition, yes[i], no[i]));
    return yes && no;
}

const pf_mend pf_both_branches_mend = {
    .op_types = "If",
    .name = "both-branches",
    .writes = "both branches, and Where",
    .write = write_both,
    .examples = "13 (float[N,2] x) => (float[N,2] y) <float zero = {0}> "
                "{ s = ReduceSum <keepdims = 0> (x) c = Greater (s, zero) y = If (c) <then_branch "
                "= t () => (a) <float[2,2] w = {1, 2, 3, 4}> { a = MatMul (x, w) }, "
                "else_branch = e () => (a) { n = Neg (x) a = Sqrt (n) }> }\n",
};
