#include "graphs.h"
#include "unit.h"

#include "graph/stage.h"
#include "op/build.h"
#include "shape/infer.h"
#include "shape/type.h"
#include "target/predict.h"
#include "target/set.h"

typedef struct export
{
    int64_t opset;
    const char *producer;
}
export;

static const export export17 = {17, "pytorch"};

/* A 2-D pool of three channels after another node, and perhaps after a Pad. */
typedef struct layer {
    pf_intent attributes;
    const char *source;
    int32_t element;
    int64_t channels, sizes[2];
    pf_margins pads;
    double fill;
    bool states_counting;
} layer;

static pf_target_set parse(const char *names, pf_arena *arena)
{
    const pf_runtimes known = pf_built_in_runtimes(arena);
    pf_target_set targets = {0};
    pf_error error;
    char *rest;
    for (char *name = strtok_r(pf_copy_string(arena, names), ",", &rest); name;
         name = strtok_r(NULL, ",", &rest))
        assert_true(pf_target_set_add_name(&targets, &known, name, arena, &error));
    return pf_target_set_in_order(&targets, &known, arena);
}

static pf_target_names names_of(pf_target_set set, pf_arena *arena)
{
    pf_targets targets = {0};
    for (size_t i = 0; i < set.members.count; i++)
        if (set.members.items[i].selection != PF_SPARED)
            PF_PUSH(arena, &targets, set.members.items[i].target);
    return pf_name_targets(&targets, arena);
}

static void assert_rejected(const char *name, const char *hint, pf_arena *arena)
{
    const pf_runtimes known = pf_built_in_runtimes(arena);
    pf_target_set targets = {0};
    pf_error error;
    assert_false(pf_target_set_add_name(&targets, &known, name, arena, &error));
    assert_int_equal(error.status, POOLFIX_ERROR_USAGE);
    assert_int_equal(targets.members.count, 0);
    if (!strstr(error.message, hint))
        fail_msg("'%s' lacks '%s'", error.message, hint);
}

static layer square(pf_kind kind, pf_axis axis, int64_t height, int64_t width)
{
    return (layer){.attributes = {.kind = kind, .ceil_mode = true, .rank = 2, .axes = {axis, axis}},
                   .source = "Neg",
                   .element = PF_FLOAT,
                   .channels = 3,
                   .sizes = {height, width}};
}

static pf_axis axis(int64_t kernel, int64_t stride, int64_t pad)
{
    return (pf_axis){kernel, stride, 1, pad, pad, 0};
}

static pf_patch patch_for(export file, const layer *given, pf_arena *arena)
{
    static char *input[] = {"x"}, *output[] = {"y"};
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    node.input = input;
    node.output = output;
    node.n_input = node.n_output = 1;
    pf_graph *graph = graph_of(pf_copy(arena, &node, 1, sizeof node), file.opset, arena);
    graph->model->proto->producer_name = (char *)file.producer;
    pf_algebra algebra = {.arena = arena};
    pf_dim dims[] = {pf_number(1), pf_number(given->channels), {0}, {0}};
    for (size_t i = 0; i < 2; i++)
        dims[i + 2] =
            given->sizes[i] == PF_DYNAMIC ? pf_unknown(&algebra, 1) : pf_number(given->sizes[i]);
    graph->main->first->inputs[0]->type = pf_type_new(&algebra, given->element, 4, dims);
    return pf_patch_start(graph->main->first, arena);
}

/* The source, the Pad if there is one, and the pool. */
static const pf_scope *staged(export file, layer given, pf_arena *arena)
{
    pf_patch patch = patch_for(file, &given, arena);
    const char *name = PF_BUILD(&patch, given.source, "source", "x");
    const pf_margins *pads = &given.pads;
    if (pf_margins_any(pads)) {
        Onnx__NodeProto *pad = pf_build_pad(
            &patch, "Pad", name,
            PF_INTS(0, 0, pads->begin[0], pads->begin[1], 0, 0, pads->end[0], pads->end[1]),
            "constant");
        pf_set_number(&patch, pad, "Pad", "value", given.element, given.fill);
        name = pad->output[0];
    }
    Onnx__NodeProto *pool = PF_PATCH_ADD(
        &patch, given.attributes.kind == PF_MAX ? "MaxPool" : "AveragePool", "pool", name);
    pf_intent_write(&given.attributes, file.opset, pool, arena);
    if (!given.states_counting && !given.attributes.count_include_pad)
        pf_attribute_remove(arena, pool, "count_include_pad");
    pf_scope *stage = pf_stage_patch(&patch, &(pf_nodes){0}, arena);
    pf_infer_stage(stage, arena);
    return stage;
}

static pf_prediction predict_meant(const char *name, export file, layer given,
                                   const pf_intent *meant, pf_arena *arena)
{
    const pf_target *target = parse(name, arena).members.items[0].target;
    pf_prediction worst = {0};
    for (const pf_node *node = staged(file, given, arena)->first->next; node; node = node->next) {
        const pf_query query = pf_query_of(node, false, arena);
        worst = pf_worse_prediction(worst, pf_predict(target, &query, meant, arena));
    }
    return worst;
}

static pf_prediction predict(const char *name, export file, layer given, pf_arena *arena)
{
    return predict_meant(name, file, given, NULL, arena);
}

static size_t count_for(const pf_clauses *clauses, const char *operator_name)
{
    size_t count = 0;
    for (size_t i = 0; i < clauses->count; i++)
        count += pf_is_listed(clauses->items[i]->operators, operator_name) ||
                 pf_is_listed(clauses->items[i]->operators, "*");
    return count;
}

ARENA_TEST(the_built_in_targets_have_the_clauses_of_their_files)
{
    const pf_runtimes built_in = pf_built_in_runtimes(arena);
    for (size_t i = 0; i < built_in.count; i++) {
        const pf_runtime *packed = built_in.items[i];
        pf_error error;
        const pf_runtime *whole =
            pf_runtime_read(pf_format(arena, "targets/%s.json", packed->name), NULL, arena, &error);
        if (!whole) {
            fail_msg("%s", error.message);
            return;
        }
        const pf_clauses *all = &whole->loaded.clauses;
        assert_int_equal(pf_all_clauses(packed, arena).count, all->count);
        const char *names[] = {"Conv", "ConvTranspose", "Transpose", "Conv:0", "Unheard", ""};
        for (size_t j = 0; j < PF_COUNT(names); j++)
            assert_int_equal(pf_clauses_for(packed, names[j], arena)->clauses.count,
                             count_for(all, names[j]));
    }
}

ARENA_TEST(each_id_selects_its_own_target)
{
    const pf_words ids = names_of(parse("all", arena), arena).ids;
    assert_true(ids.count >= 27);
    for (size_t i = 0; i < ids.count; i++) {
        const pf_words own = names_of(parse(ids.items[i], arena), arena).ids;
        assert_int_equal(own.count, 1);
        assert_string_equal(own.items[0], ids.items[i]);
    }
}

ARENA_TEST(lists_are_parsed_and_labelled)
{
    static const char *const labels[][2] = {
        {"onnxruntime@1.15-1.20,OpenVINO", "onnxruntime <=1.20 and openvino"},
        {"onnxruntime@1.20.1", "onnxruntime 1.19-1.20"},
        {"tvm,onnxruntime@1.26+,opencv@4", "onnxruntime >=1.26, opencv <=4.14 and tvm"},
        {"opencv@4.15", "opencv 4.14"},
        {"onnxruntime@1.99", "onnxruntime >=1.32"},
    };
    for (size_t i = 0; i < PF_COUNT(labels); i++)
        assert_string_equal(names_of(parse(labels[i][0], arena), arena).label, labels[i][1]);
    assert_int_equal(parse("opencv@4", arena).members.items[0].selection, PF_PINNED);
    assert_int_equal(parse("opencv", arena).members.items[0].selection, PF_NAMED);
    assert_int_equal(parse("all", arena).members.items[0].selection, PF_GROUPED);
}

ARENA_TEST(mistakes_get_a_suggestion)
{
    assert_rejected("onxruntime", "did you mean 'onnxruntime'?", arena);
    assert_rejected("ort@1.20", "did you mean 'onnxruntime'?", arena);
    assert_rejected("opnevino", "did you mean 'openvino'?", arena);
    assert_rejected("onnxruntime==1.20", "did you mean 'onnxruntime@1.20'?", arena);
    assert_rejected("caffe", "the targets are onnxruntime, ", arena);
    assert_rejected("", "unknown target ''", arena);
    assert_rejected("onnxruntime@1.2", "from 1.15", arena);
    assert_rejected("onnxruntime@99999999999999999999", "unknown version", arena);
    assert_rejected("openvino@", "unknown version", arena);
}

ARENA_TEST(a_wrong_shape_is_given)
{
    layer given = square(PF_MAX, axis(2, 2, 1), 5, 6);
    pf_prediction old = predict("onnxruntime@1.20", export17, given, arena);
    assert_int_equal(old.outcome, PF_WRONG_SHAPE);
    assert_int_equal(old.cause, PF_CAUSE_EXTRA_WINDOW);
    assert_int_equal(old.sizes[0], 4);
    assert_int_equal(old.sizes[1], 4);
    assert_null(old.when);
    assert_int_equal(predict("onnxruntime@1.22", export17, given, arena).outcome, PF_RIGHT);
}

ARENA_TEST(wrong_cells_are_named)
{
    layer given = square(PF_AVERAGE, axis(3, 2, 1), 7, 8);
    pf_prediction counted = predict("opencv@4.13", export17, given, arena);
    assert_int_equal(counted.cause, PF_CAUSE_DIVISOR);
    assert_string_equal(counted.detail,
                        "in the first and last rows and the first and last columns");
    export other = {17, "onnx.quantize"};
    assert_int_equal(predict("opencv@4.13", other, given, arena).outcome, PF_RIGHT);
    assert_int_equal(predict("opencv@5.1", export17, given, arena).outcome, PF_WRONG_VALUES);
    given.states_counting = true;
    assert_int_equal(predict("opencv@5.1", export17, given, arena).outcome, PF_RIGHT);
    given.attributes.count_include_pad = true;
    assert_string_equal(predict("onnxruntime@1.26", export17, given, arena).detail,
                        "in the last column");
}

ARENA_TEST(opset_and_channels_choose_the_kernel)
{
    export export20 = {20, "pytorch"};
    layer given = square(PF_AVERAGE, axis(2, 2, 0), 7, 7);
    given.attributes.count_include_pad = true;
    assert_int_equal(predict("onnxruntime@1.26", export20, given, arena).outcome, PF_RIGHT);
    given.channels = 16;
    assert_int_equal(predict("onnxruntime@1.26", export20, given, arena).outcome, PF_WRONG_VALUES);
    assert_int_equal(predict("onnxruntime@1.15", (export){19, "pytorch"}, given, arena).outcome,
                     PF_REFUSED);
}

ARENA_TEST(dynamic_faults_name_their_sizes)
{
    layer given = square(PF_MAX, axis(2, 2, 1), PF_DYNAMIC, 6);
    assert_string_equal(predict("openvino", export17, given, arena).when, "when H is odd");
    given.attributes.axes[1] = axis(2, 4, 0);
    given.sizes[1] = PF_DYNAMIC;
    assert_string_equal(predict("openvino", export17, given, arena).when,
                        "when H is odd or W mod 4 is 0 or 3");

    layer shortcut = square(PF_AVERAGE, axis(2, 2, 0), PF_DYNAMIC, PF_DYNAMIC);
    pf_prediction right = predict("openvino@2026.4", export17, shortcut, arena);
    assert_int_equal(right.outcome, PF_RIGHT);
    assert_int_equal(right.when_small, PF_REFUSED);
}

ARENA_TEST(a_fused_pad_is_blamed)
{
    layer given = square(PF_MAX, axis(3, 2, 0), 7, 7);
    given.pads = (pf_margins){.begin = {1, 0}, .end = {1, 0}};
    pf_prediction fused = predict("onnxruntime@1.26", export17, given, arena);
    assert_int_equal(fused.outcome, PF_WRONG_VALUES);
    assert_int_equal(fused.cause, PF_CAUSE_FUSED_PAD);
    given.source = "Relu";
    assert_int_equal(predict("onnxruntime@1.26", export17, given, arena).outcome, PF_RIGHT);
    given.pads.end[0] = 3;
    assert_int_equal(predict("onnxruntime@1.26", export17, given, arena).outcome, PF_REFUSED);
    given.fill = -0.0;
    assert_int_equal(predict("onnxruntime@1.26", export17, given, arena).outcome, PF_RIGHT);
}

ARENA_TEST(an_integer_pad_is_judged_by_its_value_and_source)
{
    layer given = square(PF_MAX, axis(3, 2, 0), 7, 7);
    given.element = PF_INT8;
    given.fill = INT8_MIN;
    given.pads = (pf_margins){.begin = {1, 1}, .end = {1, 1}};
    assert_int_equal(predict("opencv@4.13", export17, given, arena).outcome, PF_RIGHT);
    assert_int_equal(predict("opencv@5.1", export17, given, arena).outcome, PF_WRONG_VALUES);
    given.element = PF_UINT8;
    given.fill = 0;
    given.source = "Identity";
    assert_int_equal(predict("opencv@4.13", export17, given, arena).outcome, PF_WRONG_VALUES);
    assert_int_equal(predict("opencv@5.1", export17, given, arena).outcome, PF_RIGHT);
}

ARENA_TEST(nodes_are_held_to_what_was_meant)
{
    /* An old exporter's Pad is the pool's own padding, so a window that starts in it must go. */
    pf_intent meant = square(PF_AVERAGE, axis(2, 2, 1), 5, 5).attributes;
    meant.count_include_pad = true;
    layer given = square(PF_AVERAGE, axis(2, 2, 0), 5, 5);
    given.pads = (pf_margins){.begin = {1, 1}, .end = {1, 1}};
    assert_int_equal(predict_meant("tvm", export17, given, &meant, arena).outcome, PF_WRONG_SHAPE);
    given.sizes[0] = given.sizes[1] = 6;
    assert_int_equal(predict_meant("tvm", export17, given, &meant, arena).outcome, PF_RIGHT);
    meant.divisor = 3;
    assert_int_equal(predict_meant("tvm", export17, given, &meant, arena).cause, PF_CAUSE_DIVISOR);
}

ARENA_TEST(a_targets_windows_can_be_read)
{
    const pf_target *target = parse("onnxruntime@1.20", arena).members.items[0].target;
    layer given = square(PF_AVERAGE, axis(2, 2, 0), 5, 5);
    given.attributes.count_include_pad = true;
    pf_query query = pf_query_of(staged(export17, given, arena)->last, false, arena);
    assert_int_equal(pf_target_window_count(target, &query, 0, 5, arena), 3);
    pf_window last = pf_target_window_at(target, &query, 0, 5, 2, arena);
    assert_int_equal(last.first, 4);
    assert_int_equal(last.cells, 1);
    assert_int_equal(last.divisor, 2);
    query.attributes.axes[1].pad_end = 2;
    assert_true(pf_target_window_count(target, &query, 0, 5, arena) < 0);
}

ARENA_TEST(the_largest_sizes_cost_no_more)
{
    pf_axis huge = axis(PF_MAX_EXTENT / 2, PF_MAX_EXTENT, 0);
    layer given = square(PF_AVERAGE, huge, PF_MAX_SIZE, PF_DYNAMIC);
    given.attributes.axes[0].stride = 1;
    assert_int_equal(predict("tvm", export17, given, arena).outcome, PF_RIGHT);
    assert_string_equal(predict("onnxruntime@1.20", export17, given, arena).when,
                        "when W has certain sizes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_built_in_targets_have_the_clauses_of_their_files),
        cmocka_unit_test(each_id_selects_its_own_target),
        cmocka_unit_test(lists_are_parsed_and_labelled),
        cmocka_unit_test(mistakes_get_a_suggestion),
        cmocka_unit_test(a_wrong_shape_is_given),
        cmocka_unit_test(wrong_cells_are_named),
        cmocka_unit_test(opset_and_channels_choose_the_kernel),
        cmocka_unit_test(dynamic_faults_name_their_sizes),
        cmocka_unit_test(a_fused_pad_is_blamed),
        cmocka_unit_test(an_integer_pad_is_judged_by_its_value_and_source),
        cmocka_unit_test(nodes_are_held_to_what_was_meant),
        cmocka_unit_test(a_targets_windows_can_be_read),
        cmocka_unit_test(the_largest_sizes_cost_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
