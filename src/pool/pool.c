#include "pool/pool.h"

#include "graph/fingerprint.h"

const char *pf_sizes_text(const int64_t *sizes, size_t count, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        pf_text_add(&text, i > 0 ? "x" : "");
        if (sizes[i] == PF_DYNAMIC)
            pf_text_add(&text, "?");
        else
            pf_text_add_ints(&text, &sizes[i], 1, "");
    }
    return pf_text_string(&text);
}

/* Field by field, since the padding inside a struct may hold anything. */
void pf_intent_add_to_key(const pf_intent *intent, pf_text *key)
{
    PF_FINGERPRINT_NUMBERS(key, intent->kind, intent->auto_pad, intent->indices, intent->ceil_mode,
                           intent->count_include_pad, intent->divisor, (int64_t)(intent->p * 1024),
                           (int64_t)intent->rank);
    pf_text_add_bytes(key, (const char *)intent->axes, intent->rank * sizeof(pf_axis));
}

void pf_operand_add_to_key(const pf_operand *operand, const pf_front_pad *front, pf_text *key)
{
    PF_FINGERPRINT_NUMBERS(key, operand->element, operand->channels_last, operand->non_negative,
                           operand->batch, operand->channels, front->fill, front->shared,
                           front->loosely_shared);
    pf_text_add_bytes(key, (const char *)operand->sizes, sizeof operand->sizes);
    pf_text_add_bytes(key, (const char *)&front->margins, sizeof front->margins);
}
