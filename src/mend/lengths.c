#include "mend/lengths.h"

#include "op/empty.h"

pf_length pf_measure(pf_patch *patch, const char *tensor, size_t axis, int64_t known)
{
    if (known != PF_UNKNOWN)
        return pf_fixed(known);
    const char *shape = PF_BUILD(patch, "Shape", "shape", tensor);
    return (pf_length){PF_UNKNOWN,
                       pf_build_slice(patch, "length", shape, 0, (int64_t)axis, (int64_t)axis + 1)};
}

pf_lengths pf_lengths_of(pf_patch *patch, const pf_value *value)
{
    pf_lengths lengths = {.rank = (size_t)pf_value_rank(value)};
    for (size_t i = 0; i < lengths.rank; i++)
        lengths.of[i] = pf_measure(patch, value->name, i, pf_value_size(value, i));
    return lengths;
}

static const char *as_list(pf_patch *patch, pf_length length)
{
    return length.list ? length.list : pf_build_ints(patch, "length", PF_INTS(length.number));
}

pf_length pf_length_times(pf_patch *patch, pf_length left, pf_length right)
{
    int64_t product;
    if (!left.list && !right.list && pf_mul(left.number, right.number, &product))
        return pf_fixed(product);
    if (left.number == 1 || right.number == 1)
        return left.number == 1 ? right : left;
    const char *first = as_list(patch, left), *second = as_list(patch, right);
    return (pf_length){PF_UNKNOWN, PF_BUILD(patch, "Mul", "cells", first, second)};
}

static pf_length compute(pf_patch *patch, const char *op_type, pf_length length, int64_t number)
{
    return (pf_length){PF_UNKNOWN, PF_BUILD(patch, op_type, "length", length.list,
                                            as_list(patch, pf_fixed(number)))};
}

pf_length pf_length_plus(pf_patch *patch, pf_length length, int64_t more)
{
    if (!length.list)
        return pf_fixed(pf_min(length.number, INT64_MAX - pf_max(more, 0)) + more);
    return more == 0 ? length : compute(patch, "Add", length, more);
}

pf_length pf_length_over(pf_patch *patch, pf_length length, int64_t divisor)
{
    if (!length.list)
        return pf_fixed(pf_ceil_div(length.number, divisor));
    return divisor == 1
               ? length
               : compute(patch, "Div", pf_length_plus(patch, length, divisor - 1), divisor);
}

pf_length pf_cells_between(pf_patch *patch, const pf_lengths *lengths, size_t first, size_t end)
{
    pf_length cells = pf_fixed(1);
    for (size_t i = first; i < end; i++)
        cells = pf_length_times(patch, cells, lengths->of[i]);
    return cells;
}

static size_t count_dynamic(const pf_lengths *lengths)
{
    size_t count = 0;
    for (size_t i = 0; i < lengths->rank; i++)
        count += lengths->of[i].list != NULL;
    return count;
}

/* With -1 for each that is dynamic. */
static const char *add_numbers(pf_patch *patch, const pf_lengths *lengths)
{
    int64_t numbers[PF_MAX_RANK];
    for (size_t i = 0; i < lengths->rank; i++)
        numbers[i] = lengths->of[i].number;
    return pf_patch_ints(patch, "sizes", numbers, lengths->rank);
}

const char *pf_build_shape(pf_patch *patch, const pf_lengths *lengths)
{
    if (count_dynamic(lengths) == 0)
        return add_numbers(patch, lengths);
    const char *items[PF_MAX_RANK];
    for (size_t i = 0; i < lengths->rank; i++)
        items[i] = as_list(patch, lengths->of[i]);
    return pf_with_int(patch, pf_patch_add(patch, "Concat", "sizes", items, lengths->rank), "axis",
                       0);
}

const char *pf_build_length(pf_patch *patch, pf_length length, int32_t element)
{
    if (!length.list)
        return pf_patch_scalar(patch, "length", element, (double)length.number);
    const char *scalar =
        pf_build_axes(patch, "Squeeze", "scalar", length.list, PF_INTS(0))->output[0];
    return element == PF_INT64 ? scalar : pf_build_cast(patch, "extent", scalar, element);
}

const char *pf_build_sized(pf_patch *patch, const char *role, const char *input,
                           const pf_lengths *lengths)
{
    const char *shape =
        count_dynamic(lengths) > 1 ? pf_build_shape(patch, lengths) : add_numbers(patch, lengths);
    return PF_BUILD(patch, "Reshape", role, input, shape);
}

const char *pf_build_sized_or_empty(pf_patch *patch, const char *role, const char *input,
                                    const pf_lengths *lengths)
{
    bool has_zero = false;
    for (size_t i = 0; i < lengths->rank; i++)
        has_zero |= lengths->of[i].number == 0;
    if (count_dynamic(lengths) <= 1 && !has_zero)
        return pf_build_sized(patch, role, input, lengths);
    const char *shape = pf_build_shape(patch, lengths);
    if (pf_schema_attribute(pf_schema_of("", "Reshape", patch->opset), "allowzero"))
        return pf_with_int(patch, PF_PATCH_ADD(patch, "Reshape", role, input, shape), "allowzero",
                           1);
    input = pf_build_matching_zeros(patch, input, shape, lengths->rank);
    return PF_BUILD(patch, "Reshape", role, input, shape);
}

bool pf_has_cells(const pf_value *value)
{
    int64_t rank = pf_value_rank(value);
    for (int64_t i = 0; i < rank; i++)
        if (pf_value_size(value, (size_t)i) == 0)
            return false;
    return rank != PF_UNKNOWN;
}
