#include "graph/fingerprint.h"

void pf_fingerprint_attribute(pf_text *key, const Onnx__AttributeProto *attribute)
{
    /* A tensor's values may still be in the file, so such an attribute equals only itself. */
    bool is_nested = attribute->t || attribute->g || attribute->sparse_tensor || attribute->tp ||
                     attribute->n_tensors || attribute->n_graphs || attribute->n_strings ||
                     attribute->n_sparse_tensors || attribute->n_type_protos;
    uint32_t real;
    memcpy(&real, &attribute->f, sizeof real);
    PF_FINGERPRINT_NUMBERS(key, is_nested ? (intptr_t)attribute : 0, attribute->i, real,
                           (int64_t)attribute->s.len, (int64_t)attribute->n_ints,
                           (int64_t)attribute->n_floats);
    pf_fingerprint_text(key, attribute->name);
    pf_text_add_bytes(key, (const char *)attribute->s.data, attribute->s.len);
    pf_text_add_bytes(key, (const char *)attribute->ints, attribute->n_ints * sizeof(int64_t));
    pf_text_add_bytes(key, (const char *)attribute->floats, attribute->n_floats * sizeof(float));
}

void pf_fingerprint_operator(pf_text *key, const Onnx__NodeProto *node)
{
    pf_fingerprint_text(key, node->domain);
    pf_fingerprint_text(key, node->op_type);
    PF_FINGERPRINT_NUMBERS(key, (int64_t)node->n_input, (int64_t)node->n_output,
                           (int64_t)node->n_attribute);
    for (size_t i = 0; i < node->n_attribute; i++)
        pf_fingerprint_attribute(key, node->attribute[i]);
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
