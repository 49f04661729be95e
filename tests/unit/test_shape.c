#include "reshape/request.h"
#include "shape/dim.h"
#include "unit.h"

enum {
    VARIABLES = 3
};

/* An expression beside what plain arithmetic gives for it at `values`. */
typedef struct sample {
    pf_dim dim;
    int64_t value;
} sample;

typedef struct generator {
    pf_algebra algebra;
    uint64_t state;
    pf_dim variables[VARIABLES];
    int64_t values[VARIABLES];
} generator;

static int64_t below(generator *source, int64_t limit)
{
    source->state = source->state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(source->state >> 33) % limit;
}

static sample random_sample(generator *source, int depth)
{
    if (depth == 0) {
        int64_t pick = below(source, VARIABLES + 1), number = below(source, 13) - 4;
        return pick < VARIABLES ? (sample){source->variables[pick], source->values[pick]}
                                : (sample){pf_number(number), number};
    }
    pf_algebra *algebra = &source->algebra;
    sample a = random_sample(source, depth - 1),
           b = random_sample(source, (int)below(source, depth));
    int64_t divisor = 1 + below(source, 8);
    switch (below(source, 6)) {
    case 0:
        return (sample){pf_dim_add(algebra, a.dim, b.dim), a.value + b.value};
    case 1:
        return (sample){pf_dim_sub(algebra, a.dim, b.dim), a.value - b.value};
    case 2:
        return (sample){pf_dim_mul(algebra, a.dim, b.dim), a.value * b.value};
    case 3:
        return (sample){pf_dim_div(algebra, a.dim, pf_number(divisor)),
                        pf_floor_div(a.value, divisor)};
    case 4:
        return (sample){pf_dim_ceil_div(algebra, a.dim, divisor), pf_ceil_div(a.value, divisor)};
    default:
        return b.value > 0
                   ? (sample){pf_dim_div(algebra, a.dim, b.dim), pf_floor_div(a.value, b.value)}
                   : a;
    }
}

static pf_dim value_of(void *context, pf_dim variable)
{
    const generator *source = context;
    return pf_number(source->values[variable.term->variable - 1]);
}

ARENA_TEST(normal_forms_keep_their_value)
{
    generator source = {.algebra = {.arena = arena}, .state = 1};
    for (size_t i = 0; i < VARIABLES; i++)
        source.variables[i] = pf_variable(&source.algebra, i + 1, 50);
    int followed = 0;
    for (int round = 0; round < 20000; round++) {
        for (size_t i = 0; i < VARIABLES; i++)
            source.values[i] = 1 + below(&source, 12);
        sample made = random_sample(&source, 4);
        pf_dim value = pf_dim_substitute(&source.algebra, made.dim, value_of, &source);
        assert_true(pf_dim_least(made.dim) <= made.value);
        assert_true(value.term || value.offset == made.value);
        followed += !value.term;
    }
    assert_true(followed > 19000);
}

ARENA_TEST(equal_sizes_are_equal_in_form)
{
    pf_algebra algebra = {.arena = arena};
    pf_dim height = pf_unknown(&algebra, 0), width = pf_unknown(&algebra, 0);
    pf_dim half = pf_dim_ceil_div(&algebra, height, 2);
    assert_true(
        pf_dim_equal(pf_dim_ceil_div(&algebra, half, 2), pf_dim_ceil_div(&algebra, height, 4)));
    assert_false(pf_dim_equal(half, pf_dim_div(&algebra, height, pf_number(2))));
    pf_dim cells = pf_dim_product(&algebra, (pf_dim[]){half, pf_number(12), width}, 3);
    assert_true(pf_dim_is(pf_dim_div(&algebra, cells, pf_dim_mul(&algebra, width, half)), 12));
    assert_true(
        pf_dim_equal(pf_dim_sub(&algebra, pf_dim_add(&algebra, cells, width), width), cells));
    assert_true(pf_dim_equal(pf_dim_max(&algebra, height, pf_number(0)), height));
    assert_non_null(pf_dim_min(&algebra, height, pf_number(3)).term);
}

ARENA_TEST(what_overflows_is_unknown)
{
    pf_algebra algebra = {.arena = arena};
    assert_true(pf_dim_is_opaque(pf_dim_add(&algebra, pf_number(INT64_MAX), pf_number(1))));
    assert_true(pf_dim_is_opaque(pf_dim_sub(&algebra, pf_number(0), pf_number(INT64_MIN))));
    assert_true(pf_dim_is_opaque(pf_dim_div(&algebra, pf_number(4), pf_number(0))));
    pf_dim size = pf_variable(&algebra, 1, 1);
    for (int i = 0; i < 100; i++)
        size = pf_dim_add(&algebra, pf_dim_mul(&algebra, size, size), pf_number(i % 2));
    assert_true(pf_dim_is_opaque(size));
}

/* Such as "x=1 3 H ?;". */
static const char *parsed(pf_arena *arena, const char *spelling)
{
    pf_requests requests = {0};
    pf_error error;
    if (!pf_requests_parse(spelling, arena, &requests, &error))
        return pf_copy_string(arena, error.message);
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < requests.count; i++) {
        const pf_request *request = &requests.items[i];
        pf_text_format(&text, "%s=", pf_or_empty(request->name));
        for (size_t axis = 0; axis < request->rank; axis++) {
            const pf_wanted_size *wanted = &request->sizes[axis];
            pf_text_add_ints(&text, &wanted->size, wanted->size > 0, "");
            pf_text_add(&text, wanted->size > 0 ? "" : wanted->name ? wanted->name : "?");
            pf_text_add(&text, axis + 1 < request->rank ? " " : ";");
        }
    }
    return text.bytes;
}

ARENA_TEST(shapes_are_read_in_the_usual_spellings)
{
    static const char *const spellings[][2] = {
        {"x:1,3,H,W", "x=1 3 H W;"},
        {"x:[1,3,224,224]", "x=1 3 224 224;"},
        {"x[1, 3, ?, -1]", "x=1 3 ? ?;"},
        {"x=(1, 3, 8)", "x=1 3 8;"},
        {"1x3x224x224", "=1 3 224 224;"},
        {"NxCxHxW", "=N C H W;"},
        {"-1x3x?xW", "=? 3 ? W;"},
        {"batchx3x8", "=batch 3 8;"},
        {"[1,max_len]", "=1 max_len;"},
        {"x:max_len", "x=max_len;"},
        {"input:0:1,3,8,8", "input:0=1 3 8 8;"},
        {"onnx::Conv_0:[1,3]", "onnx::Conv_0=1 3;"},
        {"input:0[1,3]", "input:0=1 3;"},
        {"a[1,2],b[3]", "a=1 2;b=3;"},
        {"a:1x2,b:3x4", "a=1 2;b=3 4;"},
    };
    for (size_t i = 0; i < PF_COUNT(spellings); i++)
        assert_string_equal(parsed(arena, spellings[i][0]), spellings[i][1]);
}

ARENA_TEST(a_bad_shape_is_told_its_fault)
{
    static const char *const faults[][2] = {
        {"", "a size is missing"},
        {"x:", "a size is missing"},
        {"x:1,,3", "a size is missing"},
        {"x:1,0", "the size 0 is not from 1"},
        {"x:99999999999999999999", "is not from 1"},
        {"x:1,-2", "'-2' is not a size"},
        {"x:1..10,3", "'1..10' is not a size"},
        {"x:1,3]", "brackets do not match"},
        {"1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "more than 16 axes"},
    };
    for (size_t i = 0; i < PF_COUNT(faults); i++)
        assert_non_null(strstr(parsed(arena, faults[i][0]), faults[i][1]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(normal_forms_keep_their_value),
        cmocka_unit_test(equal_sizes_are_equal_in_form),
        cmocka_unit_test(what_overflows_is_unknown),
        cmocka_unit_test(shapes_are_read_in_the_usual_spellings),
        cmocka_unit_test(a_bad_shape_is_told_its_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
