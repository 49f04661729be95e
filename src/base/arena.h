/* Memory that is freed all at once.
 *
 * Allocation never returns NULL: when memory runs out it unwinds to the enclosing pf_guard. So
 * whatever else must be released, such as a descriptor, is registered with pf_arena_on_free. */
#ifndef POOLFIX_BASE_ARENA_H
#define POOLFIX_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct pf_arena pf_arena;

/* A root arena, or NULL. It allocates only inside a pf_guard that names it. */
pf_arena *pf_arena_new(void);

/* Scratch space under the parent's guard. It is freed with the parent, if not before. */
pf_arena *pf_arena_child(pf_arena *parent);

pf_arena *pf_arena_root(pf_arena *arena);

/* Frees all that was allocated, and keeps the arena for more. */
void pf_arena_reset(pf_arena *arena);
void pf_arena_free(pf_arena *arena);

/* Calls `release(resource)` when the arena is reset or freed, latest first. Register a resource
 * before acquiring it, since registering allocates. */
void pf_arena_on_free(pf_arena *arena, void (*release)(void *resource), void *resource);

/* Where pf_map_of_arena keeps its map. NULL in a new or reset arena. */
void **pf_arena_memo(pf_arena *arena);

/* Zeroed memory for `count` items. */
void *pf_alloc(pf_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *pf_copy(pf_arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *pf_copy_string(pf_arena *arena, const char *string) __attribute__((returns_nonnull));

#define PF_NEW(arena, type) ((type *)pf_alloc(arena, 1, sizeof(type)))
#define PF_NEW_ARRAY(arena, type, count) ((type *)pf_alloc(arena, count, sizeof(type)))

/* Unwinds to the guard. For allocations that another library failed to make. */
_Noreturn void pf_arena_exhausted(pf_arena *arena);

enum {
    PF_GUARD_MAX_ARENAS = 4
};

/* Returns what `work` returns, or false with POOLFIX_ERROR_MEMORY if one of the root `arenas`, or
 * a child of theirs, ran out of memory. Guards may nest. */
bool pf_guard(pf_arena *const *arenas, size_t count, bool (*work)(void *context, pf_error *error),
              void *context, pf_error *error);

#endif
