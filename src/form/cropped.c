/* A pool with even pads and some windows too many, which Slices then cut off. It needs no Pad. */
#include "base/checked.h"
#include "form/forms.h"

/* The windows that are to be cut off at each end. False if no even pad gives the windows. */
static bool even_out(pf_draft *draft, const pf_intent *meant, size_t axis, pf_intent *pool,
                     pf_margins *excess)
{
    pf_draft_fit_end_pad(draft, meant, axis, pool);
    pf_axis *own = &pool->axes[axis];
    int64_t front = pf_ceil_div(pf_max(own->pad_end - own->pad_begin, 0), own->stride);
    int64_t pad = own->pad_begin + front * own->stride, added = pad - own->pad_end;
    own->pad_begin = own->pad_end = pad;
    excess->begin[axis] = front;
    excess->end[axis] = added / own->stride;
    if (added % own->stride != 0) {
        int64_t size = pf_draft_rely_on(draft, axis);
        if (size == PF_DYNAMIC)
            return false;
        excess->end[axis] =
            pf_window_count(pool, axis, size) - front - pf_window_count(meant, axis, size);
    }
    return pad < own->kernel;
}

static bool write_cropped(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.indices != PF_INDICES_NONE ||
        pf_draft_is_quantized(draft))
        return false;
    bool rescales = meant.divisor != 0 || (meant.count_include_pad && pf_intent_has_pads(&meant));
    pf_intent pool = pf_floor_pool(&meant);
    pool.count_include_pad = rescales;
    pf_margins excess = {0};
    for (size_t i = 0; i < meant.rank; i++)
        if (!even_out(draft, &meant, i, &pool, &excess))
            return false;
    if (!pf_margins_any(&excess))
        return false;
    pf_stream stream = pf_draft_pool(draft, pf_draft_input(draft), &pool);
    stream = pf_draft_crop(draft, stream, "Slice", &excess);
    return rescales ? pf_draft_rescale(draft, &meant, stream, PF_BY_KERNEL)
                    : pf_draft_finish(draft, stream);
}

const pf_form pf_cropped_form = {"cropped", PF_FAMILY_MIXED, write_cropped};
