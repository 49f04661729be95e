#include "unit.h"

#include "io/tensor.h"
#include "target/predict.h"
#include "target/runtimes.h"

static const pf_model_facts export17 = {.ir_version = 8, .opset = 17, .producer = "pytorch"};

static pf_selection parse(const char *list)
{
    pf_selection selection = {0};
    pf_error error;
    assert_true(pf_targets_parse(list, &selection, &error));
    return selection;
}

static void assert_rejected(const char *list, const char *hint)
{
    pf_selection selection = {0};
    pf_error error;
    assert_false(pf_targets_parse(list, &selection, &error));
    assert_int_equal(error.status, POOLFIX_ERROR_USAGE);
    assert_int_equal(selection.chosen, 0);
    if (!strstr(error.message, hint))
        fail_msg("'%s' lacks '%s'", error.message, hint);
}

/* A square 2-D ceil_mode pool of three channels. */
static pf_pool_use square(pf_kind kind, pf_axis axis, int64_t height, int64_t width)
{
    return (pf_pool_use){
        .op = kind == PF_MAX ? PF_OP_MAX_POOL : PF_OP_AVERAGE_POOL,
        .attributes = {.kind = kind, .ceil_mode = true, .rank = 2, .axes = {axis, axis}},
        .operand = {.element = PF_FLOAT, .batch = 1, .channels = 3, .sizes = {height, width}},
    };
}

static pf_axis axis(int64_t kernel, int64_t stride, int64_t pad)
{
    return (pf_axis){kernel, stride, 1, pad, pad, 0};
}

static pf_prediction predict_meant(const char *name, pf_model_facts facts, pf_pool_use use,
                                   const pf_intent *meant, pf_arena *arena)
{
    pf_usage usage = {.rank = use.attributes.rank, .operand = use.operand, .meant = meant};
    PF_PUSH(arena, &usage.pools, use);
    return pf_predict((size_t)__builtin_ctzll(parse(name).chosen), &facts, &usage, arena);
}

static pf_prediction predict(const char *name, pf_model_facts facts, pf_pool_use use,
                             pf_arena *arena)
{
    return predict_meant(name, facts, use, NULL, arena);
}

static bool bounds_an_era(const pf_runtime *runtime, const pf_quirk_range *range)
{
    bool first = false, last = false;
    for (size_t i = 0; i < runtime->era_count; i++) {
        first |= runtime->eras[i].first == range->first;
        last |= runtime->eras[i].last == range->last;
    }
    return first && last && range->first <= range->last;
}

static void quirks_begin_and_end_with_targets(void **state)
{
    (void)state;
    assert_true(pf_target_count() <= PF_MAX_TARGETS);
    for (size_t i = 0; i < pf_runtime_count(); i++)
        for (size_t j = 0; j < pf_runtime_at(i)->quirk_count; j++)
            assert_true(bounds_an_era(pf_runtime_at(i), &pf_runtime_at(i)->quirks[j]));
    for (pf_quirk quirk = 0; quirk < PF_QUIRK_COUNT; quirk++) {
        bool used = false;
        for (size_t target = 0; target < pf_target_count(); target++)
            used |= pf_has(pf_target_quirks(target), quirk);
        assert_true(used);
        assert_non_null(pf_quirk_description(quirk));
    }
}

ARENA_TEST(each_id_selects_its_own_target)
{
    for (size_t target = 0; target < pf_target_count(); target++)
        assert_int_equal(parse(pf_target_id(target, arena)).pinned, pf_target_bit(target));
}

ARENA_TEST(lists_are_parsed_and_labelled)
{
    static const char *const labels[][2] = {
        {"onnxruntime@1.15-1.20, OpenVINO", "onnxruntime <=1.20 and openvino"},
        {"onnxruntime@1.20.1", "onnxruntime 1.19-1.20"},
        {"tvm,onnxruntime@1.26+,opencv@4", "onnxruntime >=1.26, opencv <=4.14 and tvm"},
        {"opencv@4.15", "opencv 4.8-4.14"},
        {"onnxruntime@1.99", "onnxruntime >=1.32"},
    };
    for (size_t i = 0; i < PF_COUNT(labels); i++)
        assert_string_equal(pf_targets_label(parse(labels[i][0]).chosen, arena), labels[i][1]);
    assert_int_equal(parse("opencv").pinned, 0);
    assert_int_equal(parse("all").named, 0);
    assert_int_equal(parse("onnxruntime,openvino,opencv,tvm").named,
                     pf_targets_default(POOLFIX_STRATEGY_AUTO).chosen);
}

static void mistakes_get_a_suggestion(void **state)
{
    (void)state;
    assert_rejected("opencv,onxruntime", "did you mean 'onnxruntime'?");
    assert_rejected("ort@1.20", "did you mean 'onnxruntime'?");
    assert_rejected("opnevino", "did you mean 'openvino'?");
    assert_rejected("onnxruntime==1.20", "did you mean 'onnxruntime@1.20'?");
    assert_rejected("tensorrt", "the targets are onnxruntime, ");
    assert_rejected("opencv,", "unknown target ''");
    assert_rejected("onnxruntime@1.2", "from 1.15");
    assert_rejected("onnxruntime@99999999999999999999", "unknown version");
    assert_rejected("openvino@", "unknown version");
}

ARENA_TEST(a_wrong_shape_is_given)
{
    pf_pool_use use = square(PF_MAX, axis(2, 2, 1), 5, 6);
    pf_prediction old = predict("onnxruntime@1.20", export17, use, arena);
    assert_int_equal(old.outcome, PF_WRONG_SHAPE);
    assert_int_equal(old.cause, PF_CAUSE_EXTRA_WINDOW);
    assert_int_equal(old.sizes[0], 4);
    assert_int_equal(old.sizes[1], 4);
    assert_null(old.when);
    assert_int_equal(predict("onnxruntime@1.22", export17, use, arena).outcome, PF_RIGHT);
}

ARENA_TEST(wrong_cells_are_named)
{
    pf_pool_use use = square(PF_AVERAGE, axis(3, 2, 1), 7, 8);
    pf_prediction counted = predict("opencv@4.13", export17, use, arena);
    assert_int_equal(counted.cause, PF_CAUSE_DIVISOR);
    assert_string_equal(counted.detail,
                        "in the first and last rows and the first and last columns");
    pf_model_facts other = {8, 17, "onnx.quantize"};
    assert_int_equal(predict("opencv@4.13", other, use, arena).outcome, PF_RIGHT);
    assert_int_equal(predict("opencv@5.1", export17, use, arena).outcome, PF_WRONG_VALUES);
    use.states_counting = true;
    assert_int_equal(predict("opencv@5.1", export17, use, arena).outcome, PF_RIGHT);
    use.attributes.count_include_pad = true;
    assert_string_equal(predict("onnxruntime@1.26", export17, use, arena).detail,
                        "in the last column");
}

ARENA_TEST(opset_and_channels_choose_the_kernel)
{
    pf_model_facts export20 = {9, 20, "pytorch"};
    pf_pool_use use = square(PF_AVERAGE, axis(2, 2, 0), 7, 7);
    use.attributes.count_include_pad = true;
    assert_int_equal(predict("onnxruntime@1.26", export20, use, arena).outcome, PF_RIGHT);
    use.operand.channels = 16;
    assert_int_equal(predict("onnxruntime@1.26", export20, use, arena).outcome, PF_WRONG_VALUES);
    assert_int_equal(predict("onnxruntime@1.15", export20, use, arena).outcome, PF_REFUSED);
}

ARENA_TEST(dynamic_faults_name_their_sizes)
{
    pf_pool_use use = square(PF_MAX, axis(2, 2, 1), PF_DYNAMIC, 6);
    assert_string_equal(predict("openvino", export17, use, arena).when, "when H is odd");
    use.attributes.axes[1] = axis(2, 4, 0);
    use.operand.sizes[1] = PF_DYNAMIC;
    assert_string_equal(predict("openvino", export17, use, arena).when,
                        "when H is odd or W mod 4 is 0 or 3");

    pf_pool_use shortcut = square(PF_AVERAGE, axis(2, 2, 0), PF_DYNAMIC, PF_DYNAMIC);
    pf_prediction right = predict("openvino@2026.4", export17, shortcut, arena);
    assert_int_equal(right.outcome, PF_RIGHT);
    assert_int_equal(right.when_small, PF_REFUSED);
}

ARENA_TEST(a_fused_pad_is_blamed)
{
    pf_pool_use use = square(PF_MAX, axis(3, 2, 0), 7, 7);
    use.front = (pf_front_pad){.fill = PF_FILL_ZERO, .begin = {1, 0}, .end = {1, 0}};
    pf_prediction fused = predict("onnxruntime@1.26", export17, use, arena);
    assert_int_equal(fused.outcome, PF_WRONG_VALUES);
    assert_int_equal(fused.cause, PF_CAUSE_FUSED_PAD);
    use.operand.non_negative = true;
    assert_int_equal(predict("onnxruntime@1.26", export17, use, arena).outcome, PF_RIGHT);
    use.front.end[0] = 3;
    assert_int_equal(predict("onnxruntime@1.26", export17, use, arena).outcome, PF_REFUSED);
    use.front.fill = PF_FILL_NEGATIVE_ZERO;
    assert_int_equal(predict("onnxruntime@1.26", export17, use, arena).outcome, PF_RIGHT);
}

ARENA_TEST(an_integer_pad_is_judged_by_its_value_and_source)
{
    pf_pool_use use = square(PF_MAX, axis(3, 2, 0), 7, 7);
    use.operand.element = PF_INT8;
    use.front = (pf_front_pad){.fill = PF_FILL_LOWEST, .begin = {1, 1}, .end = {1, 1}};
    assert_int_equal(predict("opencv@4.13", export17, use, arena).outcome, PF_RIGHT);
    assert_int_equal(predict("opencv@5.1", export17, use, arena).outcome, PF_WRONG_VALUES);
    use.operand.element = PF_UINT8;
    use.operand.is_input = true;
    assert_int_equal(predict("opencv@4.13", export17, use, arena).outcome, PF_WRONG_VALUES);
    assert_int_equal(predict("opencv@5.1", export17, use, arena).outcome, PF_RIGHT);
}

ARENA_TEST(nodes_are_held_to_what_was_meant)
{
    /* An old exporter's Pad is the pool's own padding, so a window that starts in it must go. */
    pf_intent meant = square(PF_AVERAGE, axis(2, 2, 1), 5, 5).attributes;
    meant.count_include_pad = true;
    pf_pool_use use = square(PF_AVERAGE, axis(2, 2, 0), 5, 5);
    use.front = (pf_front_pad){.fill = PF_FILL_ZERO, .begin = {1, 1}, .end = {1, 1}};
    assert_int_equal(predict_meant("tvm", export17, use, &meant, arena).outcome, PF_WRONG_SHAPE);
    use.operand.sizes[0] = use.operand.sizes[1] = 6;
    assert_int_equal(predict_meant("tvm", export17, use, &meant, arena).outcome, PF_RIGHT);
    meant.divisor = 3;
    assert_int_equal(predict_meant("tvm", export17, use, &meant, arena).cause, PF_CAUSE_DIVISOR);
}

static void a_targets_windows_can_be_read(void **state)
{
    (void)state;
    size_t target = (size_t)__builtin_ctzll(parse("onnxruntime@1.20").chosen);
    pf_pool_use use = square(PF_AVERAGE, axis(2, 2, 0), 5, 5);
    use.attributes.count_include_pad = true;
    assert_int_equal(pf_target_window_count(target, &export17, &use, 0, 5), 3);
    pf_window last = pf_target_window_at(target, &export17, &use, 0, 5, 2);
    assert_int_equal(last.first, 4);
    assert_int_equal(last.cells, 1);
    assert_int_equal(last.divisor, 2);
    use.attributes.axes[1].pad_end = 2;
    assert_true(pf_target_window_count(target, &export17, &use, 0, 5) < 0);
}

ARENA_TEST(the_largest_sizes_cost_no_more)
{
    pf_axis huge = axis(PF_MAX_EXTENT / 2, PF_MAX_EXTENT, 0);
    pf_pool_use use = square(PF_AVERAGE, huge, PF_MAX_SIZE, PF_DYNAMIC);
    use.attributes.axes[0].stride = 1;
    assert_int_equal(predict("tvm", export17, use, arena).outcome, PF_RIGHT);
    assert_string_equal(predict("onnxruntime@1.20", export17, use, arena).when,
                        "when W has certain sizes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quirks_begin_and_end_with_targets),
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
