/* Keys under which equal nodes share a result. Each function extends one. */
#ifndef POOLFIX_GRAPH_FINGERPRINT_H
#define POOLFIX_GRAPH_FINGERPRINT_H

#include "graph/constant.h"

#define PF_FINGERPRINT_NUMBERS(key, ...) \
    pf_text_add_bytes(key, (const char *)(int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

/* An empty key, with room for a usual node. */
static inline pf_text pf_new_key(pf_arena *arena)
{
    const size_t room = 512;
    return (pf_text){arena, pf_alloc(arena, room, 1), 0, room};
}

static inline void pf_fingerprint_text(pf_text *key, const char *text)
{
    pf_text_add_bytes(key, pf_or_empty(text), strlen(pf_or_empty(text)) + 1);
}

void pf_fingerprint_attribute(pf_text *key, const Onnx__AttributeProto *attribute);
/* The operator and its attributes. */
void pf_fingerprint_operator(pf_text *key, const Onnx__NodeProto *node);
void pf_fingerprint_constant(pf_text *key, const pf_constant *constant);

/* Where the result for a key is kept: NULL at first. A new key is copied into the arena. */
void **pf_result_slot(pf_arena *arena, pf_map *results, const pf_text *key);

#endif
