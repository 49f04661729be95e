/* `pad` for devices that limit strides: each pool has strides of 1, and Slices then take every
 * window that is meant. */
#include "form/forms.h"

static pf_stream pool_densely(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    pf_patch *patch = &draft->patch;
    pf_intent dense = *attributes;
    for (size_t i = 0; i < dense.rank; i++)
        dense.axes[i].stride = 1;
    pf_stream stream = pf_draft_pool_node(draft, input, "dense", &dense);
    for (size_t i = 0; i < dense.rank; i++) {
        if (attributes->axes[i].stride == 1)
            continue;
        const char *role = pf_format(patch->arena, "Slice_%s", pf_axis_name(dense.rank, i));
        int64_t dimension = (int64_t)pf_tensor_axis(&draft->pool->operand, i);
        stream.name = pf_build_slice(patch, role, stream.name, dimension, 0, INT32_MAX);
        pf_set_ints(patch, patch->nodes.items[patch->nodes.count - 1], role, "steps",
                    PF_INTS(attributes->axes[i].stride));
    }
    return stream;
}

static bool write_subsampled(pf_draft *draft)
{
    draft->pools_by = pool_densely;
    draft->fills_finitely = true;
    return pf_draft_can_tap(draft) && pf_pad_form.write(draft);
}

const pf_form pf_subsampled_form = {"subsampled", PF_FAMILY_PAD, write_subsampled};
