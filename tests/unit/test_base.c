#include "unit.h"

#include "base/checked.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

static void count_release(void *counter)
{
    ++*(int *)counter;
}

static bool allocate_too_much(void *arena, pf_error *error)
{
    (void)error;
    pf_alloc(pf_arena_child(arena), SIZE_MAX, 2);
    return true;
}

ARENA_TEST(exhaustion_unwinds_to_the_innermost_guard)
{
    pf_error error;
    assert_false(pf_guard(&arena, 1, allocate_too_much, arena, &error));
    assert_int_equal(error.status, POOLFIX_ERROR_MEMORY);
    assert_string_equal(pf_copy_string(arena, "still usable"), "still usable");
}

ARENA_TEST(freeing_an_arena_releases_what_its_children_hold)
{
    int released = 0;
    pf_arena *parent = pf_arena_child(arena);
    pf_arena_on_free(pf_arena_child(parent), count_release, &released);
    pf_arena_on_free(parent, count_release, &released);
    pf_arena_free(parent);
    assert_int_equal(released, 2);
}

ARENA_TEST(maps_and_vectors_keep_their_items_as_they_grow)
{
    pf_map map = {0};
    PF_VECTOR(char *) keys = {0};
    for (int i = 0; i < 5000; i++) {
        char *key = pf_format(arena, "key%d", i);
        PF_PUSH(arena, &keys, key);
        *pf_map_slot(arena, &map, key) = key;
    }
    for (size_t i = 0; i < keys.count; i++)
        assert_ptr_equal(pf_map_get(&map, keys.items[i]), keys.items[i]);
    assert_null(pf_map_get(&map, "key5000"));
}

ARENA_TEST(text_holds_more_than_its_stack_buffer)
{
    pf_text text = {.arena = arena};
    pf_text_add_ints(&text, (int64_t[]){1, -2}, 2, "x");
    pf_text_format(&text, "%1000s", "end");
    assert_int_equal(text.length, 1004);
    assert_memory_equal(text.bytes, "1x-2 ", 5);
    assert_string_equal(text.bytes + 1001, "end");
}

static void arithmetic_rounds_negatives_and_sees_overflow(void **state)
{
    (void)state;
    int64_t result;
    assert_int_equal(pf_floor_div(-3, 2), -2);
    assert_int_equal(pf_ceil_div(-3, 2), -1);
    assert_int_equal(pf_ceil_div(3, 2), 2);
    assert_false(pf_mul(INT64_MAX, 2, &result));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exhaustion_unwinds_to_the_innermost_guard),
        cmocka_unit_test(freeing_an_arena_releases_what_its_children_hold),
        cmocka_unit_test(maps_and_vectors_keep_their_items_as_they_grow),
        cmocka_unit_test(text_holds_more_than_its_stack_buffer),
        cmocka_unit_test(arithmetic_rounds_negatives_and_sees_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
