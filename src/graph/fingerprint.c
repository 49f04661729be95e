#include "graph/fingerprint.h"

#include "graph/call.h"

void pf_fingerprint_operator(pf_text *key, const Onnx__NodeProto *node)
{
    pf_fingerprint_text(key, node->domain);
    pf_fingerprint_text(key, node->op_type);
    PF_FINGERPRINT_NUMBERS(key, (int64_t)node->n_input, (int64_t)node->n_output,
                           (int64_t)node->n_attribute);
    for (size_t i = 0; i < node->n_attribute; i++)
        pf_call_add_to_key(key, node->attribute[i]);
}

void pf_fingerprint_constant(pf_text *key, const pf_constant *constant)
{
    PF_FINGERPRINT_NUMBERS(key, constant->element, (int64_t)constant->rank);
    pf_text_add_bytes(key, (const char *)constant->dims, constant->rank * sizeof(int64_t));
    pf_text_add_bytes(key, (const char *)constant->bytes,
                      constant->count * pf_element_size(constant->element));
}

void **pf_result_slot(pf_arena *arena, pf_map *results, const pf_text *key)
{
    void **known = pf_map_find_slot(results, key->bytes, key->length);
    return known ? known
                 : pf_map_slot_bytes(arena, results, pf_copy(arena, key->bytes, key->length, 1),
                                     key->length);
}
