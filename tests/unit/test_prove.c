/* The proof accepts every form, and stops forms that were broken on purpose. */
#include "unit.h"

#include "form/form.h"
#include "form/forms.h"
#include "prove/prove.h"

typedef struct layer {
    pf_intent intent;
    int64_t sizes[PF_MAX_AXES];
    int32_t element;
    int64_t opset;
} layer;

static layer square(pf_kind kind, pf_axis axis, int64_t height, int64_t width)
{
    pf_intent intent = {.kind = kind, .ceil_mode = true, .rank = 2, .axes = {axis, axis}};
    return (layer){intent, {height, width}, PF_FLOAT, 17};
}

static pf_graph *graph_of(Onnx__NodeProto *node, int64_t version, pf_arena *arena)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.n_node = 1;
    graph.node = pf_copy(arena, &node, 1, sizeof node);
    Onnx__OperatorSetIdProto *opset = PF_NEW(arena, Onnx__OperatorSetIdProto);
    onnx__operator_set_id_proto__init(opset);
    opset->version = version;
    Onnx__ModelProto proto = ONNX__MODEL_PROTO__INIT;
    proto.graph = pf_copy(arena, &graph, 1, sizeof graph);
    proto.n_opset_import = 1;
    proto.opset_import = pf_copy(arena, &opset, 1, sizeof opset);
    pf_model *model = PF_NEW(arena, pf_model);
    *model = (pf_model){.arena = arena, .proto = pf_copy(arena, &proto, 1, sizeof proto)};
    pf_error error;
    return pf_graph_index(model, arena, &error);
}

static pf_pool *pool_of(const layer *given, pf_arena *arena)
{
    static char *input[] = {"x"}, *outputs[] = {"y", "indices"};
    const pf_intent *intent = &given->intent;
    pf_pool *pool = PF_NEW(arena, pf_pool);
    pool->intent = *intent;
    pool->op = intent->kind == PF_MAX  ? PF_OP_MAX_POOL
               : intent->kind == PF_LP ? PF_OP_LP_POOL
                                       : PF_OP_AVERAGE_POOL;
    pool->operand = (pf_operand){.element = given->element, .batch = PF_DYNAMIC, .channels = 16};
    memcpy(pool->operand.sizes, given->sizes, sizeof given->sizes);

    Onnx__NodeProto *node = PF_NEW(arena, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->op_type = (char *)pf_operator_name(pool->op);
    node->name = "pool";
    node->input = input;
    node->output = outputs;
    node->n_input = 1;
    node->n_output = intent->indices == PF_INDICES_NONE ? 1 : 2;
    pool->node = graph_of(node, given->opset, arena)->main->first;
    pool->input = pool->node->inputs[0];
    pool->output = pool->node->outputs[0];
    pool->indices = pf_node_output(pool->node, 1);
    return pool;
}

static pf_draft *written(const pf_form *form, layer given, pf_arena *arena)
{
    pf_draft *draft = PF_NEW(arena, pf_draft);
    assert_true(pf_form_write(form, pool_of(&given, arena), arena, arena, draft));
    return draft;
}

static pf_proof prove(const pf_draft *draft)
{
    return pf_prove_patch(&draft->patch, draft->pool, draft->relies_on, draft->patch.arena);
}

static void assert_proved(const pf_draft *draft, const char *text)
{
    pf_proof proof = prove(draft);
    assert_string_equal(proof.text, text);
    assert_true(proof.holds);
}

static void assert_stopped(const pf_draft *draft, const char *cause)
{
    pf_proof proof = prove(draft);
    if (proof.holds || proof.undecided || !strstr(proof.text, cause))
        fail_msg("expected '%s', but got '%s'", cause, proof.text);
}

static int64_t pick(uint64_t *state, int64_t low, int64_t high)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)(*state >> 33) % (high - low + 1);
}

static layer random_layer(uint64_t *state)
{
    static const int32_t elements[] = {PF_FLOAT, PF_FLOAT16, PF_DOUBLE, PF_BFLOAT16, PF_INT8};
    layer made = {.opset = pick(state, 9, 23)};
    pf_intent *intent = &made.intent;
    intent->kind = pick(state, 0, 9) == 0 ? PF_LP : (pf_kind)pick(state, PF_MAX, PF_AVERAGE);
    intent->p = intent->kind == PF_LP ? 2 : 0;
    intent->rank = (size_t)pick(state, 1, 3);
    intent->ceil_mode = pick(state, 0, 4) > 0;
    intent->auto_pad = pick(state, 0, 5) == 0 ? (pf_auto_pad)pick(state, 1, 3) : PF_PAD_EXPLICIT;
    intent->count_include_pad = intent->kind == PF_AVERAGE && pick(state, 0, 1);
    intent->divisor = intent->kind == PF_AVERAGE && pick(state, 0, 9) == 0 ? 7 : 0;
    if (intent->kind == PF_MAX && pick(state, 0, 2) == 0)
        intent->indices = (pf_indices)pick(state, PF_INDICES_ROW_MAJOR, PF_INDICES_COLUMN_MAJOR);
    made.element = elements[pick(state, 0, intent->kind == PF_MAX ? 4 : 3)];
    bool dilated = pick(state, 0, 4) == 0;
    for (size_t i = 0; i < intent->rank; i++) {
        pf_axis *axis = &intent->axes[i];
        *axis =
            (pf_axis){pick(state, 1, 4), pick(state, 1, 3), pick(state, 1, 1 + dilated), 0, 0, 0};
        if (intent->auto_pad == PF_PAD_EXPLICIT) {
            axis->pad_begin = pick(state, 0, axis->kernel - 1);
            axis->pad_end = pick(state, 0, axis->kernel - 1);
        }
        made.sizes[i] = pick(state, 0, 2) == 0 ? PF_DYNAMIC : pick(state, 1, 14);
    }
    return made;
}

ARENA_TEST(every_form_of_every_strided_pool_is_proved)
{
    uint64_t state = 1;
    size_t proofs = 0;
    for (int round = 0; round < 600; round++) {
        pf_arena_reset(arena);
        layer given = random_layer(&state);
        const pf_pool *pool = pool_of(&given, arena);
        const pf_form *form;
        for (size_t i = 0; !pf_form_obstacle(pool) && (form = pf_any_form_at(i)); i++) {
            pf_draft draft;
            if (!pf_form_write(form, pool, arena, arena, &draft))
                continue;
            pf_proof proof = prove(&draft);
            if (!proof.holds || !pf_starts_with(proof.text, "proved for "))
                fail_msg("%s\n%s", draft.marked->doc_string, proof.text);
            proofs++;
        }
    }
    assert_true(proofs > 1500);
}

static const pf_axis three_by_two = {3, 2, 1, 1, 1, 0};

ARENA_TEST(a_claim_names_the_sizes_that_it_needs)
{
    assert_proved(written(&pf_floor_form, square(PF_MAX, three_by_two, 8, 9), arena),
                  "proved for all sizes");
    assert_proved(written(&pf_pad_form, square(PF_AVERAGE, three_by_two, 8, 9), arena),
                  "proved for H=8 and W=9");
    assert_proved(written(&pf_sized_form, square(PF_MAX, three_by_two, 8, PF_DYNAMIC), arena),
                  "proved for H=8 and every W");
    layer with_indices = square(PF_MAX, three_by_two, 8, 9);
    with_indices.intent.indices = PF_INDICES_ROW_MAJOR;
    assert_proved(written(&pf_floor_form, with_indices, arena), "proved for all sizes");
    assert_proved(written(&pf_pad_form, with_indices, arena),
                  "proved for all sizes; indices checked at H=1..8 and W=1..8");
}

ARENA_TEST(large_sizes_and_kernels_are_proved)
{
    assert_proved(written(&pf_pad_form, square(PF_AVERAGE, three_by_two, 4000, 6000), arena),
                  "proved for H=4000 and W=6000");
    assert_proved(written(&pf_sized_form, square(PF_MAX, three_by_two, PF_MAX_SIZE, 9), arena),
                  "proved for H=281474976710656 and W=9");
    const pf_axis axes[] = {{56, 56, 1, 0, 0, 0}, {1000, 2, 1, 0, 0, 0}, {1000, 500, 1, 9, 9, 0}};
    for (size_t i = 0; i < PF_COUNT(axes); i++)
        assert_proved(
            written(&pf_pad_form, square(PF_AVERAGE, axes[i], PF_DYNAMIC, PF_DYNAMIC), arena),
            "proved for all sizes");
    const pf_axis dilated = {13, 1, 3, 18, 18, 0};
    assert_proved(written(&pf_shifted_form, square(PF_MAX, dilated, PF_DYNAMIC, PF_DYNAMIC), arena),
                  "proved for all sizes");
    const pf_axis huge = {PF_MAX_EXTENT / 2, 3, 1, PF_MAX_EXTENT / 4, 0, 0};
    pf_proof sampled =
        prove(written(&pf_floor_form, square(PF_MAX, huge, PF_DYNAMIC, PF_DYNAMIC), arena));
    assert_true(sampled.holds && pf_starts_with(sampled.text, "checked at H="));
}

/* Equal attributes are shared, so this changes a copy. */
static pf_draft *with_attribute(pf_draft *draft, const char *name, size_t index, int64_t value)
{
    pf_arena *arena = draft->patch.arena;
    for (size_t i = 0; i < draft->marked->n_attribute; i++) {
        Onnx__AttributeProto **slot = &draft->marked->attribute[i];
        if (!pf_equal((*slot)->name, name))
            continue;
        *slot = pf_copy(arena, *slot, 1, sizeof **slot);
        (*slot)->ints = pf_copy(arena, (*slot)->ints, (*slot)->n_ints, sizeof(int64_t));
        (*slot)->ints[index] = value;
    }
    return draft;
}

/* Changes one value of the constant whose name ends in `role`. */
static pf_draft *with_constant(pf_draft *draft, const char *role, size_t index, double value)
{
    pf_patch *patch = &draft->patch;
    for (size_t i = 0; i < patch->constants.count; i++) {
        Onnx__TensorProto *tensor = patch->constants.items[i];
        if (!pf_equal(strrchr(tensor->name, '/') + 1, role))
            continue;
        size_t size = pf_element_size(tensor->data_type);
        assert_true((index + 1) * size <= tensor->raw_data.len);
        memcpy(tensor->raw_data.data + index * size,
               pf_tensor_of_reals(patch->arena, tensor->data_type, (pf_ints){0}, &value)
                   ->raw_data.data,
               size);
        return draft;
    }
    fail_msg("no constant %s", role);
    return draft;
}

ARENA_TEST(broken_windows_are_stopped)
{
    const layer max = square(PF_MAX, three_by_two, PF_DYNAMIC, PF_DYNAMIC);
    assert_stopped(with_attribute(written(&pf_floor_form, max, arena), "pads", 3, 1),
                   "where PyTorch's is");
    assert_stopped(with_attribute(written(&pf_floor_form, max, arena), "strides", 0, 3),
                   "where PyTorch's is");
    assert_stopped(with_constant(written(&pf_pad_form, max, arena), "Pad_value", 0, 0),
                   "is at least 0");
    pf_draft *shifted = written(&pf_floor_form, max, arena);
    with_attribute(with_attribute(shifted, "pads", 0, 2), "pads", 2, 1);
    assert_stopped(shifted, "which is not in PyTorch's window");
    pf_draft *narrow = written(&pf_floor_form, max, arena);
    with_attribute(with_attribute(narrow, "kernel_shape", 1, 2), "pads", 3, 1);
    assert_stopped(narrow, "leaves out input cell");
}

ARENA_TEST(a_form_for_one_size_does_not_pass_for_all)
{
    pf_draft *draft = written(&pf_sized_form, square(PF_MAX, three_by_two, 9, 9), arena);
    assert_proved(draft, "proved for H=9 and W=9");
    draft->relies_on[1] = false;
    assert_stopped(draft, "where PyTorch's is");
}

ARENA_TEST(broken_divisors_are_stopped)
{
    layer average = square(PF_AVERAGE, three_by_two, 8, 8);
    pf_draft *counted = written(&pf_sized_form, average, arena);
    pf_attribute_set_int(arena, counted->marked, "count_include_pad", 1);
    assert_stopped(counted, "by 1/9, where PyTorch has 1/6");

    /* Each cell of a plane of factors, and the middle of a long line of them. */
    for (size_t cell = 0; cell < 25; cell++)
        assert_stopped(with_constant(written(&pf_pad_form, average, arena), "factors", cell, 1.001),
                       "weighs input cell");
    layer large = square(PF_AVERAGE, three_by_two, 4000, 6000);
    assert_stopped(with_constant(written(&pf_pad_form, large, arena), "factors", 777, 1.001),
                   ",777,");

    layer dynamic = square(PF_AVERAGE, three_by_two, PF_DYNAMIC, PF_DYNAMIC);
    assert_stopped(with_constant(written(&pf_pad_form, dynamic, arena), "Pad_value", 0, 1),
                   "in its sum");
    assert_stopped(
        with_constant(written(&pf_pad_form, dynamic, arena), "uncounted_pads_value", 0, 1),
        "weighs input cell");
}

ARENA_TEST(broken_indices_are_stopped)
{
    layer max = square(PF_MAX, three_by_two, PF_DYNAMIC, PF_DYNAMIC);
    max.intent.indices = PF_INDICES_ROW_MAJOR;
    assert_stopped(with_constant(written(&pf_pad_form, max, arena), "padded_size_W_by", 0, 2),
                   "has the index");
    pf_draft *transposed = written(&pf_floor_form, max, arena);
    pf_attribute_set_int(arena, transposed->marked, "storage_order", 1);
    assert_stopped(transposed, "has the index");
}

ARENA_TEST(an_unknown_operator_is_not_judged)
{
    pf_draft *draft = written(&pf_pad_form, square(PF_MAX, three_by_two, 8, 8), arena);
    draft->patch.nodes.items[0]->op_type = "Resize";
    pf_proof proof = prove(draft);
    assert_true(!proof.holds && proof.undecided);
    assert_non_null(strstr(proof.text, "Resize pool/Pad"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_every_strided_pool_is_proved),
        cmocka_unit_test(a_claim_names_the_sizes_that_it_needs),
        cmocka_unit_test(large_sizes_and_kernels_are_proved),
        cmocka_unit_test(broken_windows_are_stopped),
        cmocka_unit_test(a_form_for_one_size_does_not_pass_for_all),
        cmocka_unit_test(broken_divisors_are_stopped),
        cmocka_unit_test(broken_indices_are_stopped),
        cmocka_unit_test(an_unknown_operator_is_not_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
