/* Index arithmetic: takes a MaxPool's indices apart into coordinates, and joins them again for the
 * unpadded input. The sizes come from Shape, so it holds at every size. */
#include "form/draft.h"

static const char *binary(pf_draft *draft, const char *op_type, const char *what, size_t axis,
                          const char *left, const char *right)
{
    const char *role =
        pf_format(draft->patch.arena, "%s_%s", what, pf_axis_name(draft->pool->intent.rank, axis));
    return PF_PATCH_ADD(&draft->patch, op_type, role, left, right)->output[0];
}

static const char *offset(pf_draft *draft, const char *op_type, const char *what, size_t axis,
                          const char *value, int64_t amount)
{
    if (amount == 0)
        return value;
    const char *role = pf_format(draft->patch.arena, "%s_%s_by", what,
                                 pf_axis_name(draft->pool->intent.rank, axis));
    return binary(draft, op_type, what, axis, value,
                  pf_patch_ints(&draft->patch, role, &amount, 1));
}

const char *pf_draft_renumber(pf_draft *draft, const char *indices, const pf_margins *margins)
{
    const pf_intent *meant = &draft->pool->intent;
    if (!pf_margins_any(margins) && (meant->indices == PF_INDICES_ROW_MAJOR || meant->rank == 1))
        return indices;
    pf_patch *patch = &draft->patch;
    const char *shape = PF_PATCH_ADD(patch, "Shape", "Shape", draft->pool->input->name)->output[0];
    const char *sizes[PF_MAX_AXES], *coordinates[PF_MAX_AXES];
    const char *rest = indices;
    for (size_t i = meant->rank; i-- > 0;) {
        const char *role = pf_format(patch->arena, "size_%s", pf_axis_name(meant->rank, i));
        sizes[i] = pf_build_slice(patch, role, shape, 0, (int64_t)i + 2, (int64_t)i + 3);
        const char *padded_size =
            offset(draft, "Add", "padded_size", i, sizes[i], margins->begin[i] + margins->end[i]);
        const char *quotient = binary(draft, "Div", "quotient", i, rest, padded_size);
        const char *whole = binary(draft, "Mul", "whole", i, quotient, padded_size);
        const char *remainder = binary(draft, "Sub", "remainder", i, rest, whole);
        coordinates[i] = offset(draft, "Sub", "coordinate", i, remainder, margins->begin[i]);
        rest = quotient;
    }
    /* What is left numbers the plane. */
    for (size_t step = 0; step < meant->rank; step++) {
        size_t i = meant->indices == PF_INDICES_COLUMN_MAJOR ? meant->rank - 1 - step : step;
        rest = binary(draft, "Mul", "scaled", i, rest, sizes[i]);
        rest = binary(draft, "Add", "index", i, rest, coordinates[i]);
    }
    return rest;
}
