/* A hash table in an arena, from strings or bytes to pointers. A zeroed one is empty.
 * Keys are not copied, and must live as long as the map. */
#ifndef POOLFIX_BASE_MAP_H
#define POOLFIX_BASE_MAP_H

#include <stdint.h>

#include "base/arena.h"

typedef struct pf_map {
    struct pf_map_table *entries;
} pf_map;

uint64_t pf_hash(const char *key, size_t size);

/* NULL if the key is absent. */
void *pf_map_get(const pf_map *map, const char *key);
void *pf_map_get_bytes(const pf_map *map, const void *key, size_t size);
void **pf_map_find_slot(const pf_map *map, const void *key, size_t size);

/* Where the key's value is kept. A new key's value is NULL. */
void **pf_map_slot(pf_arena *arena, pf_map *map, const char *key);
void **pf_map_slot_bytes(pf_arena *arena, pf_map *map, const void *key, size_t size);

/* Makes room in an empty map, which spares a large one all its growing. */
void pf_map_reserve(pf_arena *arena, pf_map *map, size_t count);

/* The arena's own map, through which what never changes is built in it only once. */
pf_map *pf_map_of_arena(pf_arena *arena);

#endif
