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
    FIRST_BLOCK_SIZE = 1024,
    LARGE_BLOCK_SIZE = 1 << 19, /* from here on, a block is made of whole huge pages */
    LAST_BLOCK_SIZE = 1 << 25,
};

typedef struct block {
    struct block *older;
    char *start;
    size_t size;
} block;

typedef struct cleanup {
    struct cleanup *older;
    void (*release)(void *resource);
    void *resource;
} cleanup;

struct pf_arena {
    block *current;    /* small allocations come from here */
    char *next, *end;  /* what is left of it, which is all zeros */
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

pf_arena *pf_arena_root(pf_arena *arena)
{
    while (arena->parent)
        arena = arena->parent;
    return arena;
}

static void free_blocks(block *newest)
{
    while (newest) {
        block *older = newest->older;
        free(newest);
        newest = older;
    }
}

static void release_all(pf_arena *arena);

static void destroy(pf_arena *arena)
{
    release_all(arena);
    free(arena->current);
    free(arena);
}

/* But for the current block. */
static void release_all(pf_arena *arena)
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
}

void pf_arena_reset(pf_arena *arena)
{
    if (arena->first_child || arena->cleanups || arena->retired)
        release_all(arena);
    arena->memo = NULL;
    if (!arena->current || arena->next == arena->current->start)
        return;
    char *start = arena->current->start;
    size_t used = (size_t)(arena->next - start);
    ASAN_UNPOISON_MEMORY_REGION(start, used);
    arena->next = memset(start, 0, used);
    ASAN_POISON_MEMORY_REGION(start, used);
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

/* Fresh pages come zeroed, and those that the alignment skips are never touched. */
static block *new_block(pf_arena *arena, size_t size)
{
    size_t alignment = size >= LARGE_BLOCK_SIZE ? PF_HUGE_PAGE_SIZE : ALIGNMENT;
    size += -size % alignment;
    block *fresh = calloc(1, sizeof(block) + alignment + size);
    if (!fresh)
        pf_arena_exhausted(arena);
    fresh->start = (char *)(fresh + 1) + -(uintptr_t)(fresh + 1) % alignment;
    fresh->size = size;
    if (alignment == PF_HUGE_PAGE_SIZE)
        pf_system_prefer_huge_pages(fresh->start, size);
    ASAN_POISON_MEMORY_REGION(fresh + 1, alignment + size);
    return fresh;
}

static void retire(pf_arena *arena, block *full)
{
    full->older = arena->retired;
    arena->retired = full;
}

static __attribute__((noinline)) char *take_from_new_block(pf_arena *arena, size_t size)
{
    size_t block_size = arena->current ? arena->current->size * 2 : FIRST_BLOCK_SIZE;
    if (block_size > LAST_BLOCK_SIZE)
        block_size = LAST_BLOCK_SIZE;
    if (size > block_size / 2) {
        retire(arena, new_block(arena, size));
        return arena->retired->start;
    }
    block *fresh = new_block(arena, block_size);
    if (arena->current)
        retire(arena, arena->current);
    arena->current = fresh;
    arena->next = fresh->start + size;
    arena->end = fresh->start + fresh->size;
    return fresh->start;
}

void *pf_alloc(pf_arena *arena, size_t count, size_t size)
{
    size_t wanted;
    if (__builtin_mul_overflow(count, size, &wanted) || wanted > SIZE_MAX / 4)
        pf_arena_exhausted(arena);
    size_t taken = (wanted + PF_POISON_GAP + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);

    char *memory = arena->next;
    if (taken < (uintptr_t)arena->end - (uintptr_t)memory)
        arena->next += taken;
    else
        memory = take_from_new_block(arena, taken);
    ASAN_UNPOISON_MEMORY_REGION(memory, wanted);
    return memory;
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
    jmp_buf *guard = pf_arena_root(arena)->guard;
    assert(guard);
    longjmp(*guard, 1);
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
