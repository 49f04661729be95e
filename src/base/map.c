#include "base/map.h"

#include <string.h>

/* uthash allocates from the `arena` in scope, which unwinds rather than fail. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(size) pf_alloc(arena, 1, size)
#define uthash_free(memory, size) ((void)0)
#include <uthash.h>

typedef struct pf_map_entry {
    UT_hash_handle hh;
    void *value;
} entry;

void *pf_map_get_bytes(const pf_map *map, const void *key, size_t size)
{
    entry *found;
    HASH_FIND(hh, map->entries, key, size, found);
    return found ? found->value : NULL;
}

void **pf_map_slot_bytes(pf_arena *arena, pf_map *map, const void *key, size_t size)
{
    unsigned hash;
    entry *found;
    HASH_VALUE(key, size, hash);
    HASH_FIND_BYHASHVALUE(hh, map->entries, key, size, hash, found);
    if (!found) {
        found = PF_NEW(arena, entry);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->entries, key, size, hash, found);
    }
    return &found->value;
}

void *pf_map_get(const pf_map *map, const char *key)
{
    return pf_map_get_bytes(map, key, strlen(key));
}

void **pf_map_slot(pf_arena *arena, pf_map *map, const char *key)
{
    return pf_map_slot_bytes(arena, map, key, strlen(key));
}
