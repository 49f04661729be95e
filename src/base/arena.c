#include "base/arena.h"

#include <assert.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "system/sanitizer.h"
#include "system/shortcut.h"

enum {
    ALIGNMENT = 8,
    FIRST_BLOCK_SIZE = 4096,
    LAST_BLOCK_SIZE = 1 << 25,
};

typedef struct block {
    struct block *older;
    size_t size;
    _Alignas(ALIGNMENT) char bytes[];
} block;

typedef struct cleanup {
    struct cleanup *older;
    void (*release)(void *resource);
    void *resource;
} cleanup;

struct pf_arena {
    block *current;    /* small allocations come from here */
    size_t used;       /* bytes of `current` */
    block *retired;    /* full blocks, and large allocations */
    cleanup *cleanups; /* newest first */
    pf_arena *parent, *first_child, *next_sibling;
    void *memo;
    jmp_buf *guard; /* on a root only */
};

pf_arena *pf_arena_new(void)
{
    return calloc(1, sizeof(pf_arena));
}

pf_arena *pf_arena_child(pf_arena *parent)
{
    pf_arena *child = pf_arena_new();
    if (!child)
        pf_arena_exhausted(parent);
    child->parent = parent;
    child->next_sibling = parent->first_child;
    parent->first_child = child;
    return child;
}

static void free_blocks(block *newest)
{
    while (newest) {
        block *older = newest->older;
        free(newest);
        newest = older;
    }
}

static void destroy(pf_arena *arena)
{
    pf_arena_reset(arena);
    free(arena->current);
    free(arena);
}

void pf_arena_reset(pf_arena *arena)
{
    while (arena->first_child) {
        pf_arena *child = arena->first_child;
        arena->first_child = child->next_sibling;
        destroy(child);
    }
    for (cleanup *entry = arena->cleanups; entry; entry = entry->older)
        entry->release(entry->resource);
    free_blocks(arena->retired);
    arena->cleanups = NULL;
    arena->retired = NULL;
    arena->memo = NULL;
    arena->used = 0;
    if (arena->current)
        ASAN_POISON_MEMORY_REGION(arena->current->bytes, arena->current->size);
}

void pf_arena_free(pf_arena *arena)
{
    if (!arena)
        return;
    if (arena->parent) {
        pf_arena **link = &arena->parent->first_child;
        while (*link != arena)
            link = &(*link)->next_sibling;
        *link = arena->next_sibling;
    }
    destroy(arena);
}

void pf_arena_on_free(pf_arena *arena, void (*release)(void *resource), void *resource)
{
    cleanup *entry = PF_NEW(arena, cleanup);
    *entry = (cleanup){arena->cleanups, release, resource};
    arena->cleanups = entry;
}

void **pf_arena_memo(pf_arena *arena)
{
    return &arena->memo;
}

static block *new_block(pf_arena *arena, size_t size)
{
    block *fresh = malloc(sizeof(block) + size);
    if (!fresh)
        pf_arena_exhausted(arena);
    pf_system_prefer_huge_pages(fresh->bytes, size);
    fresh->older = NULL;
    fresh->size = size;
    ASAN_POISON_MEMORY_REGION(fresh->bytes, size);
    return fresh;
}

static void retire(pf_arena *arena, block *full)
{
    full->older = arena->retired;
    arena->retired = full;
}

static char *take_from_new_block(pf_arena *arena, size_t size)
{
    size_t block_size = arena->current ? arena->current->size * 2 : FIRST_BLOCK_SIZE;
    if (block_size > LAST_BLOCK_SIZE)
        block_size = LAST_BLOCK_SIZE;
    if (size > block_size / 2) {
        retire(arena, new_block(arena, size));
        return arena->retired->bytes;
    }
    block *fresh = new_block(arena, block_size);
    if (arena->current)
        retire(arena, arena->current);
    arena->current = fresh;
    arena->used = size;
    return fresh->bytes;
}

void *pf_alloc(pf_arena *arena, size_t count, size_t size)
{
    size_t wanted;
    if (__builtin_mul_overflow(count, size, &wanted) || wanted > SIZE_MAX / 4)
        pf_arena_exhausted(arena);
    size_t taken = (wanted + PF_POISON_GAP + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);

    char *memory;
    if (arena->current && taken < arena->current->size - arena->used) {
        memory = arena->current->bytes + arena->used;
        arena->used += taken;
    } else {
        memory = take_from_new_block(arena, taken);
    }
    ASAN_UNPOISON_MEMORY_REGION(memory, wanted);
    return memset(memory, 0, wanted);
}

void *pf_copy(pf_arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = pf_alloc(arena, count, size);
    return count > 0 ? memcpy(copy, items, count * size) : copy;
}

char *pf_copy_string(pf_arena *arena, const char *string)
{
    return pf_copy(arena, string, strlen(string) + 1, 1);
}

void pf_arena_exhausted(pf_arena *arena)
{
    while (arena->parent)
        arena = arena->parent;
    assert(arena->guard);
    longjmp(*arena->guard, 1);
}

/* Apart from pf_guard, so that no local variable lives across the setjmp. */
static __attribute__((noinline)) bool run(jmp_buf *landing, bool (*work)(void *, pf_error *),
                                          void *context, pf_error *error)
{
    if (setjmp(*landing))
        return PF_FAIL(error, POOLFIX_ERROR_MEMORY, "out of memory");
    return work(context, error);
}

bool pf_guard(pf_arena *const *arenas, size_t count, bool (*work)(void *context, pf_error *error),
              void *context, pf_error *error)
{
    assert(count <= PF_GUARD_MAX_ARENAS);
    jmp_buf landing;
    jmp_buf *outer[PF_GUARD_MAX_ARENAS];
    for (size_t i = 0; i < count; i++) {
        outer[i] = arenas[i]->guard;
        arenas[i]->guard = &landing;
    }
    bool done = run(&landing, work, context, error);
    for (size_t i = count; i-- > 0;)
        arenas[i]->guard = outer[i];
    return done;
}
