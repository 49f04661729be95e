#include "pool/pool.h"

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
