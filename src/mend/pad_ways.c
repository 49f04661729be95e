/* Pad as a Concat with its margins, as a Gather, or as simpler Pads. */
#include "mend/moves.h"

enum {
    MAX_STORED_MARGIN = 1 << 12 /* cells */
};

typedef struct padding {
    pf_cells x;
    const char *mode;
    pf_dim amounts[2][PF_MAX_RANK]; /* in front and behind */
    int64_t places[2][PF_MAX_RANK]; /* of those in the node's list */
} padding;

/* What inference does not know of a computed amount is left open. */
static bool read_padding(pf_mending *mending, padding *job)
{
    static const pf_term open = {.least = PF_UNBOUNDED};
    const pf_node *node = mending->node;
    const pf_value *list = pf_read_input(node, "pads");
    *job = (padding){.mode = pf_read_string(node, "mode", mending->patch->scratch)};
    pf_axes axes = {0};
    pf_ints known;
    if (!pf_cells_of(node->inputs[0], &job->x) ||
        (pf_read_input(node, "axes") && !pf_mend_read_axes(mending, &axes)))
        return false;
    for (; !axes.is_stated && axes.count < job->x.shape.rank; axes.count++)
        axes.items[axes.count] = (int64_t)axes.count;
    bool is_known = pf_read_ints(node, "pads", mending->patch->scratch, &known);
    if ((is_known ? (int64_t)known.count : pf_value_size(list, 0)) != 2 * (int64_t)axes.count)
        return false;
    for (size_t i = 0; i < 2 * axes.count; i++) {
        size_t side = i / axes.count, axis = (size_t)axes.items[i % axes.count];
        const pf_dim amount = is_known            ? pf_number(known.items[i])
                              : list->type->items ? list->type->items[i]
                                                  : (pf_dim){&open, 1, 0};
        if (!amount.term && (amount.offset > INT32_MAX || amount.offset < -INT32_MAX))
            return pf_mend_refuse(mending, "it pads by a huge amount");
        job->amounts[side][axis] = amount;
        job->places[side][axis] = (int64_t)i;
    }
    return true;
}

static bool is_padded(const padding *job, size_t axis)
{
    return !pf_dim_is(job->amounts[0][axis], 0) || !pf_dim_is(job->amounts[1][axis], 0);
}

/* As a list of one item, or as a scalar. */
static const char *write_amount(pf_mending *mending, const padding *job, size_t side, size_t axis,
                                size_t rank)
{
    pf_patch *patch = mending->patch;
    const pf_dim amount = job->amounts[side][axis];
    const int64_t *number = amount.term ? &job->places[side][axis] : &amount.offset;
    const pf_ints dims = {&(int64_t){1}, rank};
    const char *stored =
        pf_patch_tensor(patch, "amount", pf_tensor_of_ints(patch->arena, PF_INT64, dims, number));
    return amount.term ? PF_BUILD(patch, "Gather", "amount", pf_mend_input(mending, 1), stored)
                       : stored;
}

/* The greater of an int64 and 0, also at an opset whose Max takes no integers. */
static const char *positive_part(pf_mending *mending, const char *number)
{
    if (pf_can_build(mending->patch, "Max", PF_INT64))
        return pf_mend_by_int(mending, "Max", "positive", number, 0);
    const char *size = PF_BUILD(mending->patch, "Abs", "size", number);
    return pf_mend_by_int(mending, "Div", "positive",
                          PF_BUILD(mending->patch, "Add", "twice", number, size), 2);
}

/* ---- Margins that hold a value ---- */

static const char *write_filling(pf_mending *mending, const char *sizes)
{
    pf_patch *patch = mending->patch;
    const pf_value *given = pf_node_input(mending->node, 2);
    double value = 0;
    bool is_known = pf_read_number(mending->node, "value", patch->scratch, &value);
    if (!is_known || (given && !pf_element_is_real(mending->element) && value != 0))
        return PF_BUILD(patch, "Expand", "margin", given->name, sizes);
    Onnx__NodeProto *fill = PF_PATCH_ADD(patch, "ConstantOfShape", "margin", sizes);
    pf_attribute_set_tensor(patch->arena, fill, "value",
                            pf_tensor_of_reals(patch->arena, mending->element, PF_INTS(1), &value));
    return fill->output[0];
}

/* NULL unless it is small, and the same on every run. */
static const char *stored_margin(pf_mending *mending, const pf_shape *shape)
{
    const pf_dim cells = pf_mend_span(mending, shape, 0, shape->rank);
    int64_t dims[PF_MAX_RANK];
    double value = 0;
    if (pf_count_dynamic(shape) > 0 || cells.term || cells.offset > MAX_STORED_MARGIN ||
        !pf_element_is_real(mending->element) ||
        !pf_read_number(mending->node, "value", mending->patch->scratch, &value))
        return NULL;
    for (size_t axis = 0; axis < shape->rank; axis++)
        dims[axis] = shape->dims[axis].offset;
    return pf_mend_filled(mending, "margin", (pf_ints){dims, shape->rank}, value);
}

/* `y` has the sizes of `shape`, or at least its static ones. `width` is a list of one item. */
static const char *computed_margin(pf_mending *mending, const pf_cells *y, size_t axis,
                                   const char *width)
{
    pf_patch *patch = mending->patch;
    const char *sizes[PF_MAX_RANK], *whole = NULL;
    for (size_t i = 0; i < y->shape.rank; i++) {
        const pf_dim size = y->shape.dims[i];
        if (i != axis && size.term && !whole)
            whole = PF_BUILD(patch, "Shape", "shape", y->name);
        sizes[i] =
            i == axis ? width
                      : pf_build_ints(patch, "size", PF_INTS(size.term ? (int64_t)i : size.offset));
        if (i != axis && size.term)
            sizes[i] = PF_BUILD(patch, "Gather", "size", whole, sizes[i]);
    }
    return write_filling(mending, pf_mend_join(mending, sizes, y->shape.rank, 0));
}

/* NULL where there is none. */
static const char *write_margin(pf_mending *mending, const padding *job, const pf_cells *y,
                                size_t side, size_t axis)
{
    const pf_dim amount = job->amounts[side][axis];
    pf_shape shape = y->shape;
    shape.dims[axis] = amount;
    if (!amount.term && amount.offset <= 0)
        return NULL;
    const char *stored = stored_margin(mending, &shape);
    if (stored)
        return stored;
    const char *width = write_amount(mending, job, side, axis, 1);
    return computed_margin(mending, y, axis,
                           pf_dim_least(amount) < 0 ? positive_part(mending, width) : width);
}

/* Takes off what negative amounts ask for, after the others have been added. */
static const char *crop(pf_mending *mending, const padding *job, const char *y, size_t axis)
{
    pf_patch *patch = mending->patch;
    const char *cuts[2];
    const pf_dim front = job->amounts[0][axis], back = job->amounts[1][axis];
    if (pf_dim_least(front) >= 0 && pf_dim_least(back) >= 0)
        return y;
    if (!front.term && !back.term)
        return pf_build_slice(patch, "cropped", y, (int64_t)axis, pf_max(-front.offset, 0),
                              back.offset < 0 ? back.offset : INT32_MAX);
    for (size_t side = 0; side < 2; side++) {
        const char *amount = write_amount(mending, job, side, axis, 1);
        cuts[side] = positive_part(mending, pf_mend_by_int(mending, "Mul", "cut", amount, -1));
    }
    const char *size = pf_mend_size(mending, y, (int64_t)axis);
    const char *end = PF_BUILD(patch, "Sub", "end", size, cuts[1]);
    const char *axes = pf_build_ints(patch, "axes", PF_INTS((int64_t)axis));
    return PF_BUILD(patch, "Slice", "cropped", y, cuts[0], end, axes);
}

static const char *fill_axis(pf_mending *mending, const padding *job, const pf_cells *y,
                             size_t axis)
{
    const char *parts[3];
    size_t count = 0;
    for (size_t side = 0; side < 2; side++) {
        parts[count] = write_margin(mending, job, y, side, axis);
        count += parts[count] != NULL;
        if (side == 0)
            parts[count++] = y->name;
    }
    return crop(mending, job, pf_mend_join(mending, parts, count, (int64_t)axis), axis);
}

/* ---- Margins that repeat the input ---- */

/* The cell that stands at a place in front of an axis of this size, in it, or behind it. */
static int64_t source_of(const char *mode, int64_t place, int64_t size)
{
    if (pf_equal(mode, "edge") || size == 1)
        return pf_min(pf_max(place, 0), size - 1);
    int64_t period = pf_equal(mode, "wrap") ? size : 2 * (size - 1);
    int64_t phase = (place % period + period) % period;
    return phase < size ? phase : period - phase;
}

static pf_ints list_sources(pf_mending *mending, const char *mode, int64_t first, int64_t count,
                            int64_t size)
{
    int64_t *sources = PF_NEW_ARRAY(mending->patch->scratch, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        sources[i] = source_of(mode, first + i, size);
    return (pf_ints){sources, (size_t)count};
}

static bool has_amounts_within(const padding *job, size_t axis, int64_t least, int64_t most)
{
    for (size_t side = 0; side < 2; side++) {
        const pf_dim amount = job->amounts[side][axis];
        if (amount.term || amount.offset < least || amount.offset > most)
            return false;
    }
    return true;
}

/* A dynamic axis is longer than what is reflected, and its far cells count from the back. */
static const char *copy_axis(pf_mending *mending, const padding *job, const pf_cells *y,
                             size_t axis)
{
    const pf_dim size = y->shape.dims[axis];
    int64_t length = size.term ? INT32_MAX : size.offset;
    if (!has_amounts_within(job, axis, 0, PF_MAX_STORED_PLACES) || length == 0 ||
        (size.term && pf_equal(job->mode, "wrap") && !has_amounts_within(job, axis, 0, 1))) {
        pf_mend_refuse(mending, "it crops, or only a run can tell which cells it repeats");
        return y->name;
    }
    const char *parts[PF_MAX_PIECES + 1];
    size_t count = 0;
    for (size_t side = 0; side < 2 && !mending->refusal; side++) {
        int64_t amount = job->amounts[side][axis].offset;
        const pf_ints sources =
            list_sources(mending, job->mode, side == 0 ? -amount : length, amount, length);
        for (size_t i = 0; size.term && i < sources.count; i++)
            ((int64_t *)sources.items)[i] -= sources.items[i] > length / 2 ? length : 0;
        pf_mend_cut_out(mending, y->name, (int64_t)axis, sources, parts, &count);
        if (side == 0)
            parts[count++] = y->name;
    }
    return pf_mend_join(mending, parts, count, (int64_t)axis);
}

static const char *distance(pf_mending *mending, const char *from, const char *to)
{
    return PF_BUILD(mending->patch, "Abs", "distance",
                    PF_BUILD(mending->patch, "Sub", "gap", from, to));
}

static const char *computed_sources(pf_mending *mending, const padding *job, const char *y,
                                    size_t axis)
{
    pf_patch *patch = mending->patch;
    const char *size = pf_mend_size(mending, y, (int64_t)axis);
    const char *front = write_amount(mending, job, 0, axis, 0);
    const char *back = write_amount(mending, job, 1, axis, 0);
    const char *length =
        PF_BUILD(patch, "Add", "length", PF_BUILD(patch, "Add", "end", size, back), front);
    const char *places = PF_BUILD(patch, "Sub", "places", pf_mend_range(mending, length), front);
    if (pf_equal(job->mode, "wrap"))
        return PF_BUILD(patch, "Mod", "wrapped", places, size);
    const char *last = pf_mend_by_int(mending, "Sub", "last", size, 1);
    const char *from_first = PF_BUILD(patch, "Abs", "from_first", places);
    if (pf_equal(job->mode, "reflect"))
        return PF_BUILD(patch, "Sub", "reflected", last, distance(mending, from_first, last));
    const char *twice = PF_BUILD(patch, "Sub", "lead", from_first, distance(mending, places, last));
    return pf_mend_by_int(mending, "Div", "clamped", PF_BUILD(patch, "Add", "twice", twice, last),
                          2);
}

static const char *gather_axis(pf_mending *mending, const padding *job, const pf_cells *y,
                               size_t axis)
{
    const pf_dim size = y->shape.dims[axis];
    const pf_dim front = job->amounts[0][axis], back = job->amounts[1][axis];
    if (pf_equal(job->mode, "wrap") && (pf_dim_least(front) < 0 || pf_dim_least(back) < 0))
        pf_mend_refuse(mending, "it wraps around by an amount that may be negative");
    const char *sources;
    if (!size.term && size.offset > 0 && size.offset <= PF_MAX_STORED_PLACES / 16 &&
        has_amounts_within(job, axis, -size.offset, PF_MAX_STORED_PLACES / 16) &&
        front.offset + size.offset + back.offset > 0)
        sources =
            pf_build_ints(mending->patch, "sources",
                          list_sources(mending, job->mode, -front.offset,
                                       front.offset + size.offset + back.offset, size.offset));
    else
        sources = computed_sources(mending, job, y->name, axis);
    return PF_BUILD_ON_AXIS(mending->patch, "Gather", "Gather", (int64_t)axis, y->name, sources);
}

/* ---- An axis at a time ---- */

typedef const char *axis_padder(pf_mending *, const padding *, const pf_cells *, size_t axis);

static bool write_axes(pf_mending *mending, const padding *job, axis_padder *pad)
{
    pf_cells y = job->x;
    pf_shape result;
    if (!pf_shape_of(mending->node->outputs[0], &result) || result.rank != y.shape.rank)
        return false;
    for (size_t axis = result.rank; axis-- > 0;) {
        if (!is_padded(job, axis))
            continue;
        y.name = pad(mending, job, &y, axis);
        y.shape.dims[axis] = result.dims[axis];
    }
    return pf_mend_finish(mending, y.name);
}

static bool write_concat(pf_mending *mending)
{
    padding job;
    return pf_element_size(mending->element) > 0 && read_padding(mending, &job) &&
           write_axes(mending, &job, pf_equal(job.mode, "constant") ? fill_axis : copy_axis);
}

static bool write_gather(pf_mending *mending)
{
    padding job;
    return read_padding(mending, &job) && !pf_equal(job.mode, "constant") &&
           write_axes(mending, &job, gather_axis);
}

static bool write_each_axis(pf_mending *mending)
{
    size_t rank = (size_t)pf_value_rank(mending->node->inputs[0]), count = 0;
    const char *y = pf_mend_input(mending, 0);
    pf_pad pad;
    if (!pf_mend_can_copy(mending) || rank > PF_MAX_RANK ||
        !pf_read_pad(mending->node, rank, mending->patch->scratch, &pad))
        return false;
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t amounts[2 * PF_MAX_RANK] = {0};
        amounts[axis] = pad.amounts[axis];
        amounts[rank + axis] = pad.amounts[rank + axis];
        if (amounts[axis] == 0 && amounts[rank + axis] == 0)
            continue;
        y = pf_mend_pad_like(mending, y, (pf_ints){amounts, 2 * rank});
        count++;
    }
    return (count > 1 || pf_read_input(mending->node, "axes")) && pf_mend_finish(mending, y);
}

const pf_mend pf_pad_as_concat_mend = {
    .op_types = "Pad",
    .name = "pad-as-concat",
    .writes = "a Concat with its margins",
    .write = write_concat,
    .examples =
        "13 (float[N,2,3] x) => (float[N,3,4] y) <int64[6] p = {0, 1, -1, 0, 0, 2}, float v = {7}> "
        "{ y = Pad (x, p, v) }\n"
        "11 (float[1,N,4] x) => (float[1,?,?] y) <int64[1] i = {1}, int64[1] z = {0}, "
        "int64[1] k = {2}> { s = Shape (x) n = Gather (s, i) m = Sub (n, k) d = Sub (k, n) "
        "p = Concat <axis = 0> (z, m, d, z, k, m) y = Pad (x, p) }\n"
        "19 (float[2,N,5] x) => (float[4,?,11] y) <int64[6] p = {0, 2, 1, 0, 1, 2}, "
        "int64[6] q = {1, 0, 0, 1, 1, 0}, int64[2] r = {3, 0}, int64[1] a = {-1}> "
        "{ m = Pad <mode = \"reflect\"> (x, p) w = Pad <mode = \"wrap\"> (m, q) "
        "y = Pad <mode = \"edge\"> (w, r, , a) }\n",
};

const pf_mend pf_pad_as_gather_mend = {
    .op_types = "Pad",
    .name = "pad-as-gather",
    .writes = "Gather",
    .write = write_gather,
    .examples =
        "19 (float[1,2,N,5] x) => (float[1,2,?,7] y) <int64[8] p = {0, 0, 1, 2, 0, 0, 2, 0}> "
        "{ y = Pad <mode = \"wrap\"> (x, p) }\n"
        "19 (float[N,5] x) => (float[?,14] y) <int64[4] p = {2, 1, 1, 2}> "
        "{ m = Pad <mode = \"reflect\"> (x, p) e = Pad <mode = \"edge\"> (m, p) "
        "y = Pad <mode = \"wrap\"> (e, p) }\n"
        "19 (float[N,5] x) => (float[?,6] y) <int64[4] p = {0, -1, 0, 2}, "
        "int64[4] q = {2, 0, 0, 0}> { e = Pad <mode = \"edge\"> (x, p) "
        "y = Pad <mode = \"wrap\"> (e, q) }\n",
};

const pf_mend pf_pad_each_axis_mend = {
    .op_types = "Pad",
    .name = "pad-each-axis",
    .writes = "a Pad for each axis, without `axes`",
    .write = write_each_axis,
    .examples = "18 (float[N,3,4] x) => (float[N,4,7] y) <int64[4] p = {1, 0, 2, 1}, "
                "float v = {7}, int64[2] a = {-1, 1}> { y = Pad (x, p, v, a) }\n",
};
