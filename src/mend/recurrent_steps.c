/* An LSTM, a GRU or an RNN by its definition: each step written out, or one step in a Scan. Up to
 * 256 static steps are written out. Neither takes sequence_lens, peepholes, clip or layout. */
#include "mend/lengths.h"
#include "mend/moves.h"
#include "mend/recurrent.h"

enum {
    MAX_STEPS = 256, /* that are written out, in each direction */
    MAX_HIDDEN = 1 << 20,
    MAX_STATES = 2,
};

typedef enum cell_kind {
    RNN = 1, /* each is its number of gates */
    GRU = 3,
    LSTM = 4,
} cell_kind;

/* One direction of the layer. */
typedef struct recurrence {
    pf_mending *mending;
    pf_patch *patch;
    cell_kind kind;
    int64_t hidden, index;
    size_t state_count;
    bool is_reverse;
    pf_length steps, batch;
    const char *activations[3];
    const char *weights, *bias;         /* for the hidden state; only a GRU has its bias apart */
    const char *new_weights, *new_bias; /* their last third, for a GRU that resets first */
    const char *states[MAX_STATES];     /* as the steps so far have left them */
} recurrence;

static void split_evenly(pf_patch *patch, const char *x, int64_t axis, size_t count,
                         const char **parts)
{
    if (count == 1) {
        parts[0] = x;
        return;
    }
    Onnx__NodeProto *split = PF_PATCH_ADD(patch, "Split", "Split", x);
    pf_with_int(patch, split, "axis", axis);
    if (pf_schema_attribute(pf_schema_of("", "Split", patch->opset), "num_outputs"))
        pf_with_int(patch, split, "num_outputs", (int64_t)count);
    for (size_t i = count; i-- > 0;)
        pf_patch_set_output(patch, split, i, parts[i] = pf_patch_name(patch, "part"));
}

static const char *affine(pf_patch *patch, const char *x, const char *weights, const char *bias)
{
    x = PF_BUILD(patch, "MatMul", "MatMul", x, weights);
    return bias ? PF_BUILD(patch, "Add", "biased", x, bias) : x;
}

static const char *activate(const recurrence *job, size_t which, const char *x)
{
    return PF_BUILD(job->patch, job->activations[which], job->activations[which], x);
}

static const char *gate(const recurrence *job, size_t which, const char *left, const char *right)
{
    return activate(job, which, PF_BUILD(job->patch, "Add", "gate", left, right));
}

/* The gates are update, reset and new. */
static void step_gru(recurrence *job, const char *input, const char *carried)
{
    pf_patch *patch = job->patch;
    const char *own[GRU], *old[GRU], *before = job->states[0];
    split_evenly(patch, input, 1, GRU, own);
    split_evenly(patch, carried, 1, GRU, old);
    const char *update = gate(job, 0, own[0], old[0]), *reset = gate(job, 0, own[1], old[1]);
    const char *kept = PF_BUILD(patch, "Mul", "reset", reset, job->new_weights ? before : old[2]);
    if (job->new_weights)
        kept = affine(patch, kept, job->new_weights, job->new_bias);
    const char *fresh = gate(job, 1, own[2], kept);
    const char *change = PF_BUILD(patch, "Sub", "change", before, fresh);
    job->states[0] =
        PF_BUILD(patch, "Add", "hidden", fresh, PF_BUILD(patch, "Mul", "kept", update, change));
}

/* The gates are input, output, forget and cell. */
static void step_lstm(recurrence *job, const char *input, const char *carried)
{
    pf_patch *patch = job->patch;
    const char *gates[LSTM];
    split_evenly(patch, PF_BUILD(patch, "Add", "gates", input, carried), 1, LSTM, gates);
    for (size_t i = 0; i < LSTM; i++)
        gates[i] = activate(job, i + 1 == LSTM, gates[i]);
    const char *kept = PF_BUILD(patch, "Mul", "kept", gates[2], job->states[1]);
    job->states[1] =
        PF_BUILD(patch, "Add", "cell", kept, PF_BUILD(patch, "Mul", "added", gates[0], gates[3]));
    job->states[0] = PF_BUILD(patch, "Mul", "hidden", gates[1], activate(job, 2, job->states[1]));
}

/* `input` is this step's, already times its weights. */
static void step(recurrence *job, const char *input)
{
    const char *carried = affine(job->patch, job->states[0], job->weights, job->bias);
    if (job->kind == RNN)
        job->states[0] = gate(job, 0, input, carried);
    else
        (job->kind == GRU ? step_gru : step_lstm)(job, input, carried);
}

/* This direction's part of an input, as a matrix. NULL if it is left out. */
static const char *own_part(const recurrence *job, size_t slot, int64_t rows, int64_t columns)
{
    const char *all = pf_mend_input(job->mending, slot);
    if (all && pf_value_size(job->mending->node->inputs[slot], 0) != 1)
        all = pf_build_slice(job->patch, "direction", all, 0, job->index, job->index + 1);
    return all ? pf_build_reshape(job->patch, "matrix", all, PF_INTS(rows, columns)) : NULL;
}

static const char *own_weights(const recurrence *job, size_t slot)
{
    return pf_build_transpose(job->patch, "weights",
                              own_part(job, slot, job->kind * job->hidden, -1), PF_INTS(1, 0));
}

static void start_states(recurrence *job)
{
    for (size_t i = 0; i < job->state_count; i++) {
        job->states[i] = own_part(job, PF_RNN_STATE + i, -1, job->hidden);
        if (job->states[i])
            continue;
        const char *shape =
            pf_build_shape(job->patch, PF_LENGTHS(job->batch, pf_fixed(job->hidden)));
        job->states[i] =
            PF_BUILD(job->patch, "Expand", "zeros", pf_mend_number(job->mending, "zero", 0), shape);
    }
}

/* Readies the weights of a step, and multiplies the inputs of all steps with theirs at once. */
static const char *prepare(recurrence *job, const char *x)
{
    pf_patch *patch = job->patch;
    int64_t width = job->kind * job->hidden, last = width - job->hidden;
    const char *both = own_part(job, PF_RNN_BIAS, 1, 2 * width), *bias = NULL;
    if (both) {
        bias = pf_build_slice(patch, "input_bias", both, 1, 0, width);
        job->bias = pf_build_slice(patch, "hidden_bias", both, 1, width, 2 * width);
    }
    if (both && job->kind != GRU) {
        bias = PF_BUILD(patch, "Add", "bias", bias, job->bias);
        job->bias = NULL;
    }
    job->weights = own_weights(job, PF_RNN_RECURRENCE);
    if (job->kind == GRU && !pf_read_int(job->mending->node, "linear_before_reset")) {
        job->new_weights = pf_build_slice(patch, "new_weights", job->weights, 1, last, width);
        job->new_bias = both ? pf_build_slice(patch, "new_bias", job->bias, 1, last, width) : NULL;
    }
    start_states(job);
    return affine(patch, x, own_weights(job, PF_RNN_WEIGHTS), bias);
}

/* These two run a direction, and return its hidden states by step, 1, sample and feature. */
static const char *unroll(recurrence *job)
{
    pf_patch *patch = job->patch;
    size_t count = (size_t)job->steps.number;
    const char **each = PF_NEW_ARRAY(patch->scratch, const char *, count);
    const char *rows =
        PF_BUILD_ON_AXIS(patch, "Flatten", "rows", 2, pf_mend_input(job->mending, PF_RNN_X));
    split_evenly(patch, prepare(job, rows), 0, count, each);
    for (size_t i = 0; i < count; i++) {
        size_t at = job->is_reverse ? count - 1 - i : i;
        step(job, each[at]);
        each[at] = job->states[0];
    }
    return pf_build_reshape(patch, "sequence", pf_mend_join(job->mending, each, count, 0),
                            PF_INTS(job->steps.number, 1, -1, job->hidden));
}

static Onnx__TypeProto *tensor_type(pf_arena *arena, int32_t element)
{
    Onnx__TypeProto *type = PF_NEW(arena, Onnx__TypeProto);
    onnx__type_proto__init(type);
    type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type->tensor_type = PF_NEW(arena, Onnx__TypeProto__Tensor);
    onnx__type_proto__tensor__init(type->tensor_type);
    type->tensor_type->has_elem_type = true;
    type->tensor_type->elem_type = element;
    return type;
}

static Onnx__ValueInfoProto **declare(const recurrence *job, const char *const *names, size_t count)
{
    pf_arena *arena = job->patch->arena;
    Onnx__ValueInfoProto **infos = PF_NEW_ARRAY(arena, Onnx__ValueInfoProto *, count);
    for (size_t i = 0; i < count; i++) {
        infos[i] = PF_NEW(arena, Onnx__ValueInfoProto);
        onnx__value_info_proto__init(infos[i]);
        infos[i]->name = (char *)names[i];
        infos[i]->type = tensor_type(arena, job->mending->element);
    }
    return infos;
}

/* A step is written into the patch, and then moved into a graph of its own. */
static Onnx__AttributeProto *make_body(const recurrence *outer)
{
    recurrence job = *outer;
    pf_patch *patch = job.patch;
    size_t first = patch->nodes.count, count = job.state_count;
    const char *inputs[MAX_STATES + 1], *outputs[MAX_STATES + 1];
    for (size_t i = 0; i < count; i++)
        inputs[i] = job.states[i] = pf_patch_name(patch, "state");
    inputs[count] = pf_patch_name(patch, "input");
    step(&job, inputs[count]);
    memcpy(outputs, job.states, sizeof job.states);
    outputs[count] = PF_BUILD(patch, "Identity", "output", job.states[0]);

    Onnx__GraphProto *body = PF_NEW(patch->arena, Onnx__GraphProto);
    onnx__graph_proto__init(body);
    body->name = pf_patch_name(patch, "step");
    body->n_node = patch->nodes.count - first;
    body->node = pf_copy(patch->arena, patch->nodes.items + first, body->n_node, sizeof(void *));
    patch->nodes.count = first;
    body->n_input = body->n_output = count + 1;
    body->input = declare(&job, inputs, count + 1);
    body->output = declare(&job, outputs, count + 1);

    Onnx__AttributeProto *attribute = PF_NEW(patch->arena, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->name = "body";
    attribute->has_type = true;
    attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
    attribute->g = body;
    return attribute;
}

static const char *scan(recurrence *job)
{
    pf_patch *patch = job->patch;
    size_t count = job->state_count;
    const char *inputs[MAX_STATES + 1], *all = prepare(job, pf_mend_input(job->mending, PF_RNN_X));
    memcpy(inputs, job->states, sizeof job->states);
    inputs[count] = all;
    Onnx__AttributeProto *body = make_body(job);
    Onnx__NodeProto *node = pf_patch_add(patch, "Scan", "Scan", inputs, count + 1);
    pf_attribute_put(patch->arena, node, body);
    pf_with_int(patch, node, "num_scan_inputs", 1);
    if (job->is_reverse) {
        pf_set_ints(patch, node, NULL, "scan_input_directions", PF_INTS(1));
        pf_set_ints(patch, node, NULL, "scan_output_directions", PF_INTS(1));
    }
    for (size_t i = 0; i <= count; i++)
        pf_patch_set_output(patch, node, i, pf_patch_name(patch, "scanned"));
    for (size_t i = 0; i < count; i++)
        job->states[i] = node->output[i];
    return pf_build_axes(patch, "Unsqueeze", "sequence", node->output[count], PF_INTS(1))
        ->output[0];
}

static bool read_activations(recurrence *job)
{
    static const char *const plain[] = {"Relu", "Sigmoid", "Tanh"};
    const Onnx__AttributeProto *listed =
        pf_attribute_find(job->mending->node->proto, "activations");
    size_t count = job->kind == RNN ? 1 : job->kind - 1;
    for (size_t i = 0; i < count; i++) {
        size_t at = (size_t)job->index * count + i;
        job->activations[i] = listed ? NULL : i == 0 && job->kind != RNN ? "Sigmoid" : "Tanh";
        for (size_t j = 0; listed && at < listed->n_strings && j < PF_COUNT(plain); j++)
            if (listed->strings[at].len == strlen(plain[j]) &&
                memcmp(listed->strings[at].data, plain[j], strlen(plain[j])) == 0)
                job->activations[i] = plain[j];
        if (!job->activations[i])
            return false;
    }
    return true;
}

static bool read_recurrence(pf_mending *mending, int64_t index, recurrence *job)
{
    const pf_node *node = mending->node;
    const pf_value *x = node->inputs[PF_RNN_X];
    *job = (recurrence){
        .mending = mending,
        .patch = mending->patch,
        .kind = pf_node_is(node, "LSTM")  ? LSTM
                : pf_node_is(node, "GRU") ? GRU
                                          : RNN,
        .hidden = pf_attribute_int(node->proto, "hidden_size",
                                   pf_value_size(node->inputs[PF_RNN_RECURRENCE], 2)),
        .index = index,
        .is_reverse = index > 0 || pf_attribute_is(node->proto, "direction", "", "reverse"),
        .steps = pf_fixed(pf_value_size(x, 0)),
        .batch = pf_measure(mending->patch, x->name, 1, pf_value_size(x, 1)),
    };
    job->state_count = job->kind == LSTM ? 2 : 1;
    return job->hidden > 0 && job->hidden <= MAX_HIDDEN && read_activations(job) &&
           !pf_mend_input(mending, PF_RNN_LENGTHS) && !pf_mend_input(mending, PF_RNN_PEEPHOLES) &&
           !pf_read_int(node, "layout") && !pf_read_int(node, "input_forget") &&
           !pf_attribute_find(node->proto, "clip");
}

static bool write_directions(pf_mending *mending, const char *(*run)(recurrence *))
{
    pf_patch *patch = mending->patch;
    size_t count = pf_attribute_is(mending->node->proto, "direction", "", "bidirectional") ? 2 : 1;
    const char *results[PF_RNN_OUTPUTS][2] = {{0}};
    for (size_t i = 0; i < count; i++) {
        recurrence job;
        if (!read_recurrence(mending, (int64_t)i, &job))
            return pf_mend_refuse(mending, "it has sequence_lens, or what PyTorch's layers lack");
        results[0][i] = run(&job);
        for (size_t j = 0; j < job.state_count; j++)
            results[1 + j][i] =
                pf_build_reshape(patch, "last", job.states[j], PF_INTS(1, -1, job.hidden));
    }
    for (size_t i = 0; i < PF_RNN_OUTPUTS; i++)
        if (pf_node_output(mending->node, i))
            pf_mend_output(mending, i, pf_mend_join(mending, results[i], count, i == 0));
    return true;
}

static bool can_unroll(const pf_mending *mending)
{
    int64_t steps = pf_value_size(mending->node->inputs[PF_RNN_X], 0);
    return steps >= 1 && steps <= MAX_STEPS;
}

static bool write_unrolled(pf_mending *mending)
{
    return can_unroll(mending) ? write_directions(mending, unroll)
                               : pf_mend_refuse(mending, "its length is dynamic, or above 256");
}

const pf_mend pf_unrolled_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "unrolled",
    .writes = "MatMul and gates for each step",
    .write = write_unrolled,
    .examples = "14 (float[3,N,5] x, float[2,16,5] w, float[2,16,4] r, float[2,32] b, "
                "float[2,N,4] h) => (float[3,2,N,4] y, float[2,N,4] s, float[2,N,4] c) { y, s, c = "
                "LSTM <hidden_size = 4, direction = \"bidirectional\"> (x, w, r, b, , h, h) }\n"
                "18 (float[3,2,5] x, float[1,12,5] w, float[1,12,4] r, float[1,24] b) => "
                "(float[3,1,2,4] y) { y = GRU <hidden_size = 4, linear_before_reset = 1> "
                "(x, w, r, b) }\n"
                "11 (float[3,1,5] x, float[1,4,5] w, float[1,4,4] r) => (float[1,1,4] s) "
                "{ \"\", s = RNN <hidden_size = 4, direction = \"reverse\", "
                "activations = [\"Relu\"]> (x, w, r) }\n",
};

static bool write_scanned(pf_mending *mending)
{
    return pf_value_size(mending->node->inputs[PF_RNN_X], 0) != 0 &&
           write_directions(mending, scan);
}

const pf_mend pf_scanned_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "scanned",
    .writes = "MatMul and gates in a Scan",
    .write = write_scanned,
    .only_as_cure = true,
    .examples = "18 (float[T,N,5] x, float[2,16,5] w, float[2,16,4] r, float[2,32] b) => "
                "(float[T,2,N,4] y, float[2,N,4] s, float[2,N,4] c) { y, s, c = "
                "LSTM <hidden_size = 4, direction = \"bidirectional\"> (x, w, r, b) }\n"
                "11 (float[T,2,5] x, float[1,12,5] w, float[1,12,4] r, float[1,24] b) => "
                "(float[T,1,2,4] y) { y = GRU <hidden_size = 4> (x, w, r, b) }\n",
};
