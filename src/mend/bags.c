/* An EmbeddingBag without its Loop and its sequence. Offsets are taken to rise from 0, as PyTorch
 * demands. */
#include "mend/arithmetic.h"
#include "mend/bag_loop.h"
#include "mend/moves.h"

/* Of each bag, if the offsets are constant and cut all rows into equal ones. Else 0. */
static int64_t equal_length(const pf_bag_loop *bags, pf_arena *scratch)
{
    pf_constant offsets;
    if (!pf_constant_of(bags->offsets, PF_MAX_COPIED_CELLS, scratch, &offsets) || offsets.count < 2)
        return 0;
    int64_t length = pf_value_size(bags->rows, 0) / ((int64_t)offsets.count - 1);
    for (size_t i = 0; i < offsets.count; i++)
        if (pf_constant_int(&offsets, i) != (int64_t)i * length)
            return 0;
    return length * ((int64_t)offsets.count - 1) == pf_value_size(bags->rows, 0) ? length : 0;
}

static const char *filled(pf_mending *mending, const char *number, const pf_dim *sizes, size_t rank)
{
    return PF_BUILD(mending->patch, "Expand", "filled", number,
                    pf_mend_sizes(mending, sizes, rank));
}

static const char *as_column(pf_patch *patch, const char *list)
{
    return pf_build_axes(patch, "Unsqueeze", "column", list, PF_INTS(1))->output[0];
}

static const char *add_at(pf_patch *patch, const char *data, const char *places,
                          const char *updates)
{
    Onnx__NodeProto *scatter =
        PF_PATCH_ADD(patch, "ScatterND", "sums", data, as_column(patch, places), updates);
    pf_attribute_set_string(patch->arena, scatter, "reduction", "add");
    return scatter->output[0];
}

/* How many offsets each row has reached. */
static const char *number_rows(pf_mending *mending, const pf_cells *rows, const pf_cells *offsets)
{
    pf_patch *patch = mending->patch;
    pf_dim places = rows->shape.dims[0];
    places.offset++;
    const char *zero = pf_patch_scalar(patch, "zero", PF_INT64, 0);
    const char *one = pf_patch_scalar(patch, "one", PF_INT64, 1);
    const char *marks = add_at(patch, filled(mending, zero, &places, 1), offsets->name,
                               filled(mending, one, offsets->shape.dims, 1));
    return pf_build_slice(patch, "bags", PF_BUILD(patch, "CumSum", "reached", marks, zero), 0, 0,
                          -1);
}

/* Rows that belong to no bag go to a spare one at either end. */
static const char *sum_bags(pf_mending *mending, const pf_cells *rows, const pf_cells *offsets)
{
    pf_dim sizes[] = {offsets->shape.dims[0], rows->shape.dims[1]};
    sizes[0].offset++;
    const char *zeros = filled(mending, pf_mend_number(mending, "zero", 0), sizes, 2);
    const char *sums =
        add_at(mending->patch, zeros, number_rows(mending, rows, offsets), rows->name);
    return pf_build_slice(mending->patch, "bags", sums, 0, 1, -1);
}

static const char *divisors(pf_mending *mending, const pf_cells *rows, const pf_cells *offsets)
{
    pf_patch *patch = mending->patch;
    const char *ends[] = {pf_build_slice(patch, "ends", offsets->name, 0, 1, -1),
                          pf_mend_sizes(mending, rows->shape.dims, 1)};
    const char *lengths = PF_BUILD(patch, "Sub", "lengths", pf_mend_join(mending, ends, 2, 0),
                                   pf_build_slice(patch, "starts", offsets->name, 0, 0, -1));
    const char *reals = pf_build_cast(patch, "lengths", lengths, mending->element);
    return as_column(patch, pf_mend_by(mending, "Max", "divisors", reals, 1));
}

static bool write_bags(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_bag_loop bags;
    pf_cells rows, offsets;
    if (!pf_read_bag_loop(mending->node, patch->scratch, &bags) || !pf_cells_of(bags.rows, &rows) ||
        !pf_cells_of(bags.offsets, &offsets))
        return false;
    mending->element = pf_value_element(bags.rows);
    int64_t length = equal_length(&bags, patch->scratch), width = pf_value_size(bags.rows, 1);
    if (length > 0 && width > 0) {
        const char *apart = pf_build_reshape(patch, "bags", rows.name, PF_INTS(-1, length, width));
        return pf_mend_finish(
            mending, pf_mend_reduce(mending, bags.pooling, "pooled", apart, PF_INTS(1), false));
    }
    if (pf_equal(bags.pooling, "ReduceMax") || pf_value_element(bags.offsets) != PF_INT64)
        return pf_mend_refuse(mending, "its bags may differ in length");
    offsets.name =
        PF_BUILD(patch, "Min", "offsets", offsets.name, pf_mend_sizes(mending, rows.shape.dims, 1));
    const char *sums = sum_bags(mending, &rows, &offsets);
    return pf_mend_finish(
        mending, pf_equal(bags.pooling, "ReduceSum")
                     ? sums
                     : PF_BUILD(patch, "Div", "means", sums, divisors(mending, &rows, &offsets)));
}

const pf_mend pf_bags_mend = {
    .op_types = "ConcatFromSequence",
    .name = "bags",
    .writes = "a reduction of each bag, or a ScatterND that adds up their rows",
    .write = write_bags,
    .examples =
        "18 (float[6,4] r) => (float[3,4] y) <int64[4] o = {0, 1, 1, 6}, int64 b = {3}, "
        "int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] list = {-1}, bool t = {1}, "
        "int64[1] first = {0}> { e = SequenceEmpty () "
        "n, all = Loop (\"\", t, zero, e) <body = g (int64 k, bool c, int64 i, s) => (d, j, more) "
        "{ p = Reshape (i, list) q = Add (p, one) u = Add (p, two) from = Slice (o, p, q) "
        "to = Slice (o, q, u) none = Equal (from, to) row = If (none) <then_branch = h () => (z) "
        "{ z = Constant <value = float[1,4] {0, 0, 0, 0}> () }, else_branch = f () => (sum) "
        "{ bag = Slice (r, from, to) sum = ReduceSum (bag, first) }> "
        "more = SequenceInsert (s, row) j = Add (i, one) d = Less (j, b) }> "
        "y = ConcatFromSequence <axis = 0> (all) }\n",
};
