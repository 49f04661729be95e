#include "unit.h"

#include "form/record.h"
#include "recognise/fx.h"

static pf_intent strided(int64_t kernel, int64_t stride, int64_t dilation, int64_t begin,
                         int64_t end)
{
    return (pf_intent){.kind = PF_AVERAGE,
                       .ceil_mode = true,
                       .rank = 1,
                       .axes = {{kernel, stride, dilation, begin, end, 0}}};
}

static void a_window_that_starts_past_the_input_is_dropped(void **state)
{
    (void)state;
    const pf_intent pool = strided(2, 2, 1, 1, 1);
    assert_int_equal(pf_window_count(&pool, 0, 5), 3);
    assert_int_equal(pf_window_count(&pool, 0, 6), 4);
}

static void cells_beyond_the_end_pad_never_count(void **state)
{
    (void)state;
    pf_intent pool = strided(3, 2, 1, 1, 1);
    assert_int_equal(pf_window_at(&pool, 0, 6, 0).divisor, 2);
    assert_int_equal(pf_window_at(&pool, 0, 6, 3).divisor, 1);
    pool.count_include_pad = true;
    assert_int_equal(pf_window_at(&pool, 0, 6, 0).divisor, 3);
    assert_int_equal(pf_window_at(&pool, 0, 6, 3).divisor, 2);
}

static void assert_floor_mode_agrees(const pf_intent *pool)
{
    pf_intent floor = *pool;
    floor.ceil_mode = false;
    floor.axes[0].pad_end = pf_floor_end_pad(pool, 0);
    for (int64_t size = 1; size <= 24; size++)
        assert_int_equal(pf_window_count(&floor, 0, size), pf_window_count(pool, 0, size));
}

static void floor_mode_with_the_longer_pad_agrees_at_every_size(void **state)
{
    (void)state;
    for (int64_t kernel = 1; kernel <= 5; kernel++) {
        for (int64_t stride = 1; stride <= 6; stride++) {
            for (int64_t pads = 0; pads < kernel * kernel; pads++) {
                pf_intent pool = strided(kernel, stride, 1, pads / kernel, pads % kernel);
                assert_floor_mode_agrees(&pool);
                pool.axes[0].dilation = 3;
                assert_floor_mode_agrees(&pool);
            }
        }
    }
}

static void adaptive_windows_overlap_and_do_not_overflow(void **state)
{
    (void)state;
    pf_intent pool = {.kind = PF_AVERAGE, .rank = 1, .axes = {{1, 1, 1, 0, 0, 2}}};
    assert_int_equal(pf_window_at(&pool, 0, 3, 0).cells, 2);
    assert_int_equal(pf_window_at(&pool, 0, 3, 1).first, 1);
    pool.axes[0].adaptive = PF_MAX_EXTENT;
    pf_window last = pf_window_at(&pool, 0, PF_MAX_SIZE, PF_MAX_EXTENT - 1);
    assert_int_equal(last.first + last.cells, PF_MAX_SIZE);
}

ARENA_TEST(a_record_replaces_the_last_and_reads_back)
{
    pf_pool_record written = {.intent = strided(3, 2, 1, 1, 0),
                              .form = pf_form_named("pad"),
                              .variant = {.apart = true},
                              .element = PF_FLOAT16,
                              .sizes = {17}};
    written.intent.divisor = -4;
    const char *text = pf_record_append("kept\npoolfix/1 old\nalso kept", &written, arena);
    assert_string_equal(text,
                        "kept\nalso kept\npoolfix/1 pool=average kernel=3 strides=2 "
                        "pad_begin=1 ceil_mode=1 divisor=-4 type=10 size=17 apart=1 form=pad");
    pf_pool_record read;
    assert_true(pf_record_parse(text, arena, &read));
    assert_true(pf_intent_equal(&read.intent, &written.intent));
    assert_string_equal(pf_record_append("kept\nalso kept", &read, arena), text);
}

ARENA_TEST(a_damaged_record_is_not_read)
{
    static const char *const damaged[] = {
        "poolfix/1 pool=max form=pad",
        "poolfix/1 pool=max kernel=2",
        "poolfix/1 pool=max kernel=0 form=pad",
        "poolfix/1 pool=max kernel=2,2 strides=2 form=pad",
        "poolfix/1 pool=max kernel=2,2,2,2 form=pad",
        "poolfix/1 pool=max kernel=99999999999999999999 form=pad",
        "poolfix/1 pool=max kernel=2 divisor=3 form=pad",
        "poolfix/1 pool=max kernel=2 form=unheard-of",
        "poolfix/10 pool=max kernel=2 form=pad",
    };
    for (size_t i = 0; i < PF_COUNT(damaged); i++) {
        pf_pool_record read;
        assert_true(pf_record_present(damaged[i]));
        assert_false(pf_record_parse(damaged[i], arena, &read));
    }
}

ARENA_TEST(half_precision_rounds_to_even_and_keeps_signs)
{
    const double values[] = {1, -0.0, 65504, 65520, 0x1p-24, 1 + 0x1p-11, 1 + 0x3p-11};
    const uint8_t bytes[] = {0, 0x3C, 0, 0x80, 0xFF, 0x7B, 0, 0x7C, 1, 0, 0, 0x3C, 2, 0x3C};
    const pf_ints dims = {&(int64_t){PF_COUNT(values)}, 1};
    assert_memory_equal(pf_tensor_of_reals(arena, PF_FLOAT16, dims, values)->raw_data.data, bytes,
                        sizeof bytes);
    const pf_constant half = {.element = PF_FLOAT16, .bytes = bytes};
    assert_true(pf_constant_real(&half, 4) == 0x1p-24);
    const pf_constant brain = {.element = PF_BFLOAT16, .bytes = (uint8_t[]){0xC0, 0xBF}};
    assert_true(pf_constant_real(&brain, 0) == -1.5);
}

ARENA_TEST(arguments_of_a_pytorch_call_are_found_by_place_or_name)
{
    const char *call = "%y = call_function[target=torch.ops.aten.avg_pool2d.default]"
                       "(args = (%x, [2, 3], True, 7), kwargs = {divisor_override: 5})";
    pf_ints ints;
    assert_string_equal(pf_fx_operator(call, arena), "avg_pool2d");
    assert_true(pf_fx_ints(call, 1, "kernel_size", arena, &ints));
    assert_int_equal(ints.count, 2);
    assert_int_equal(ints.items[1], 3);
    assert_true(pf_fx_ints(call, 6, "divisor_override", arena, &ints));
    assert_int_equal(ints.items[0], 5);
    assert_false(pf_fx_ints(call, 2, "ceil_mode", arena, &ints));
    assert_false(pf_fx_ints(call, 4, "padding", arena, &ints));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_that_starts_past_the_input_is_dropped),
        cmocka_unit_test(cells_beyond_the_end_pad_never_count),
        cmocka_unit_test(floor_mode_with_the_longer_pad_agrees_at_every_size),
        cmocka_unit_test(adaptive_windows_overlap_and_do_not_overflow),
        cmocka_unit_test(a_record_replaces_the_last_and_reads_back),
        cmocka_unit_test(a_damaged_record_is_not_read),
        cmocka_unit_test(half_precision_rounds_to_even_and_keeps_signs),
        cmocka_unit_test(arguments_of_a_pytorch_call_are_found_by_place_or_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
