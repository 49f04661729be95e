/* A growing array in an arena. A zeroed one is empty. */
#ifndef POOLFIX_BASE_VECTOR_H
#define POOLFIX_BASE_VECTOR_H

#include <string.h>

#include "base/arena.h"

#define PF_VECTOR(type)          \
    struct {                     \
        __typeof__(type) *items; \
        size_t count, capacity;  \
    }

static inline void *pf_vector_make_room(pf_arena *arena, void *items, size_t count,
                                        size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return items;
    size_t larger = count > 0 ? count * 2 : 1;
    void *moved = pf_alloc(arena, larger, item_size);
    *capacity = larger;
    return count > 0 ? memcpy(moved, items, count * item_size) : moved;
}

/* `vector` is evaluated more than once. The item comes last so that it may hold commas. */
#define PF_PUSH(arena, vector, ...)                                                    \
    do {                                                                               \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__);                          \
        (vector)->items = pf_vector_make_room(arena, (vector)->items, (vector)->count, \
                                              &(vector)->capacity, sizeof pushed_);    \
        (vector)->items[(vector)->count++] = pushed_;                                  \
    } while (0)

#endif
