/* cmocka, with the headers that it needs first, and a way to run a test body in an arena. */
#ifndef POOLFIX_TESTS_UNIT_H
#define POOLFIX_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/arena.h"

typedef struct arena_test {
    pf_arena *arena;
    void (*body)(pf_arena *arena);
} arena_test;

static inline bool run_arena_test(void *context, pf_error *error)
{
    (void)error;
    arena_test *test = context;
    test->body(test->arena);
    return true;
}

/* Defines the cmocka test `name`. The block that follows may allocate from `arena`. */
#define ARENA_TEST(name)                                                      \
    static void name##_body(pf_arena *arena);                                 \
    static void name(void **state)                                            \
    {                                                                         \
        (void)state;                                                          \
        arena_test test = {pf_arena_new(), name##_body};                      \
        pf_error error;                                                       \
        assert_true(pf_guard(&test.arena, 1, run_arena_test, &test, &error)); \
        pf_arena_free(test.arena);                                            \
    }                                                                         \
    static void name##_body(pf_arena *arena)

#endif
