/* Open addressing. On a large graph chained buckets spent a sixth of the whole run on cache misses.
 * A byte for each cell is small enough to stay in the cache, and alone tells that most new names
 * are absent, so a look-up seldom touches a wrong entry. */
#include "base/map.h"

#include <string.h>

/* Entries never move, so a slot stays valid while the table grows. */
typedef struct entry {
    const void *key;
    uint32_t size, hash;
    void *value;
} entry;

typedef struct pf_map_table {
    size_t count, capacity; /* a power of two */
    entry *spare;           /* the memory of the table before, used again for new entries */
    size_t spare_count;
    uint8_t *tags; /* by cell: 0 if it is empty, or else a part of its hash */
    entry *cells[];
} table;

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t four_bytes(const uint8_t *at)
{
    return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* Fewer than eight bytes, lowest first. Reads that overlap spare a loop that is hard to predict. */
static inline uint64_t last_word(const uint8_t *at, size_t size)
{
    if (size >= 4)
        return four_bytes(at) | four_bytes(at + size - 4) << 8 * (size - 4);
    return size == 0 ? 0
                     : at[0] | (uint32_t)at[size / 2] << 8 * (size / 2) |
                           (uint32_t)at[size - 1] << 8 * (size - 1);
}

static inline uint64_t hash_of(const char *key, size_t size)
{
    uint64_t hash = size;
    uint64_t word;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = mix(hash, word);
    }
    return mix(mix(hash, last_word((const uint8_t *)key, size)), 0);
}

uint64_t pf_hash(const char *key, size_t size)
{
    return hash_of(key, size);
}

static uint8_t tag_of(uint64_t hash)
{
    return (uint8_t)(hash >> 56 | 1);
}

static inline bool has_key(const entry *known, const void *key, size_t size)
{
    return known->size == size &&
           (size < sizeof(uint64_t) ? last_word(known->key, size) == last_word(key, size)
                                    : memcmp(known->key, key, size) == 0);
}

/* The index of the key's cell, or of the empty one where it belongs. */
static inline size_t find(const table *cells, uint64_t hash, const void *key, size_t size)
{
    for (uint32_t probe = (uint32_t)hash;; probe++) {
        size_t index = probe & (cells->capacity - 1);
        if (cells->tags[index] == 0 ||
            (cells->tags[index] == tag_of(hash) && has_key(cells->cells[index], key, size)))
            return index;
    }
}

static void fill(table *cells, size_t index, entry *content, uint8_t tag)
{
    cells->cells[index] = content;
    cells->tags[index] = tag;
}

static bool is_full(size_t count, size_t capacity)
{
    return count >= capacity / 4 * 3;
}

static table *new_table(pf_arena *arena, size_t count)
{
    size_t capacity = 8;
    while (is_full(count, capacity))
        capacity *= 2;
    table *empty = pf_alloc(arena, 1, sizeof(table) + capacity * (sizeof(entry *) + 1));
    empty->capacity = capacity;
    empty->tags = (uint8_t *)&empty->cells[capacity];
    return empty;
}

void pf_map_reserve(pf_arena *arena, pf_map *map, size_t count)
{
    if (!map->entries)
        map->entries = new_table(arena, count);
}

static void grow(pf_arena *arena, pf_map *map)
{
    table *old = map->entries;
    table *larger = map->entries = new_table(arena, old ? old->count : 0);
    if (!old)
        return;
    size_t capacity = larger->capacity;
    larger->count = old->count;
    larger->spare = (void *)old->cells;
    larger->spare_count = old->capacity * sizeof(entry *) / sizeof(entry);
    for (size_t i = 0; i < old->capacity; i++) {
        if (!old->tags[i])
            continue;
        uint32_t probe = old->cells[i]->hash;
        while (larger->tags[probe & (capacity - 1)])
            probe++;
        fill(larger, probe & (capacity - 1), old->cells[i], old->tags[i]);
    }
}

void **pf_map_find_slot(const pf_map *map, const void *key, size_t size)
{
    const table *cells = map->entries;
    size_t index = cells ? find(cells, hash_of(key, size), key, size) : 0;
    return cells && cells->tags[index] ? &cells->cells[index]->value : NULL;
}

void *pf_map_get_bytes(const pf_map *map, const void *key, size_t size)
{
    void **slot = pf_map_find_slot(map, key, size);
    return slot ? *slot : NULL;
}

void **pf_map_slot_bytes(pf_arena *arena, pf_map *map, const void *key, size_t size)
{
    if (size != (uint32_t)size)
        pf_arena_exhausted(arena);
    if (!map->entries || is_full(map->entries->count, map->entries->capacity))
        grow(arena, map);
    uint64_t hash = hash_of(key, size);
    table *cells = map->entries;
    size_t index = find(cells, hash, key, size);
    if (cells->tags[index])
        return &cells->cells[index]->value;
    entry *room =
        cells->spare_count > 0 ? &cells->spare[--cells->spare_count] : PF_NEW(arena, entry);
    *room = (entry){key, (uint32_t)size, (uint32_t)hash, NULL};
    fill(cells, index, room, tag_of(hash));
    cells->count++;
    return &room->value;
}

void *pf_map_get(const pf_map *map, const char *key)
{
    return pf_map_get_bytes(map, key, strlen(key));
}

void **pf_map_slot(pf_arena *arena, pf_map *map, const char *key)
{
    return pf_map_slot_bytes(arena, map, key, strlen(key));
}

pf_map *pf_map_of_arena(pf_arena *arena)
{
    void **map = pf_arena_memo(arena);
    if (!*map)
        *map = PF_NEW(arena, pf_map);
    return *map;
}
