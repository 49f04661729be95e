/* The operators that make a tensor from sizes: ConstantOfShape, Range and OneHot. */
#include "mend/moves.h"

static bool write_expand(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const Onnx__AttributeProto *given = pf_attribute_find(mending->node->proto, "value");
    pf_constant value = {.element = PF_FLOAT, .count = 1, .bytes = (const uint8_t[4]){0}};
    if (given && (!pf_constant_of_tensor(mending->node->scope->graph->model, given->t, 1,
                                         patch->scratch, &value) ||
                  value.count != 1))
        return false;
    Onnx__TensorProto *scalar =
        pf_tensor_of_ints(patch->arena, value.element, (pf_ints){0}, &(int64_t){0});
    memcpy(scalar->raw_data.data, value.bytes, scalar->raw_data.len);
    const char *cell = pf_patch_tensor(patch, "value", scalar);
    return pf_mend_finish(mending,
                          PF_BUILD(patch, "Expand", "Expand", cell, pf_mend_input(mending, 0)));
}

static bool is_number(const pf_mending *mending, size_t slot, double wanted)
{
    double number;
    return pf_value_scalar(mending->node->inputs[slot], mending->patch->scratch, &number) &&
           number == wanted;
}

/* How many cells a Range has, as a scalar of int64. */
static const char *count_steps(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *span = pf_mend_input(mending, 1), *delta = pf_mend_input(mending, 2);
    if (!is_number(mending, 0, 0))
        span = PF_BUILD(patch, "Sub", "span", span, pf_mend_input(mending, 0));
    if (pf_element_is_real(mending->element)) {
        span = PF_BUILD(patch, "Ceil", "steps", PF_BUILD(patch, "Div", "steps", span, delta));
    } else if (!is_number(mending, 2, 1)) {
        const char *size = PF_BUILD(patch, "Abs", "size", delta);
        const char *less =
            PF_BUILD(patch, "Sub", "less", delta, PF_BUILD(patch, "Div", "sign", delta, size));
        span =
            PF_BUILD(patch, "Div", "steps", PF_BUILD(patch, "Add", "rounded", span, less), delta);
    }
    return mending->element == PF_INT64 ? span : pf_build_cast(patch, "count", span, PF_INT64);
}

/* `places` counts from 0, in int64. */
static bool finish_range(pf_mending *mending, const char *places)
{
    pf_patch *patch = mending->patch;
    if (mending->element != PF_INT64)
        places = pf_build_cast(patch, "places", places, mending->element);
    if (!is_number(mending, 2, 1))
        places = PF_BUILD(patch, "Mul", "Mul", places, pf_mend_input(mending, 2));
    if (!is_number(mending, 0, 0))
        places = PF_BUILD(patch, "Add", "Add", places, pf_mend_input(mending, 0));
    return pf_mend_finish(mending, places);
}

static bool write_plain_range(pf_mending *mending)
{
    if (mending->element == PF_INT64 && is_number(mending, 0, 0) && is_number(mending, 2, 1))
        return false;
    return finish_range(mending, pf_mend_range(mending, count_steps(mending)));
}

static bool write_running_sum(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *count = pf_build_reshape(patch, "count", count_steps(mending), PF_INTS(1));
    const char *size = PF_BUILD(patch, "Abs", "size", count);
    count =
        pf_mend_by_int(mending, "Div", "count", PF_BUILD(patch, "Add", "twice", count, size), 2);
    const char *ones =
        PF_BUILD(patch, "Expand", "ones", pf_build_ints(patch, "one", PF_INTS(1)), count);
    const char *sums = pf_mend_by_int(mending, "CumSum", "CumSum", ones, 0);
    return finish_range(mending, pf_mend_by_int(mending, "Sub", "places", sums, 1));
}

static bool write_comparison(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    pf_shape result;
    pf_axes axes;
    if (node->scope->opset < 11 || pf_element_is_real(mending->element) ||
        !pf_shape_of(node->outputs[0], &result) || !pf_mend_read_axes(mending, &axes))
        return false;
    size_t axis = (size_t)axes.items[0];
    const char *depth =
        result.dims[axis].term
            ? pf_build_reshape(patch, "depth", pf_mend_as_int64(mending, node->inputs[1]),
                               (pf_ints){0})
            : pf_mend_scalar_size(mending, result.dims[axis]);
    const char *places = result.dims[axis].term ? pf_mend_range(mending, depth)
                                                : pf_mend_places(mending, result.dims[axis]);
    int64_t column[PF_MAX_RANK] = {-1};
    for (size_t i = 1; i < result.rank - axis; i++)
        column[i] = 1;
    if (axis + 1 < result.rank)
        places = pf_build_reshape(patch, "column", places, (pf_ints){column, result.rank - axis});
    const char *hot =
        pf_mend_from_front(mending, pf_mend_as_int64(mending, node->inputs[0]), depth);
    hot = pf_build_axes(patch, "Unsqueeze", "indices", hot, PF_INTS((int64_t)axis))->output[0];
    hot = PF_BUILD(patch, "Equal", "is_hot", hot, places);
    const char *off = pf_build_slice(patch, "off", pf_mend_input(mending, 2), 0, 0, 1);
    const char *on = pf_build_slice(patch, "on", pf_mend_input(mending, 2), 0, 1, 2);
    return pf_mend_finish(mending, PF_BUILD(patch, "Where", "Where", hot, on, off));
}

const pf_mend pf_expanded_value_mend = {
    .op_types = "ConstantOfShape",
    .name = "expanded-value",
    .writes = "an Expand of its value",
    .write = write_expand,
    .examples = "13 (float[N,3] x) => (float[N,3] y, int64[N,3] z) { s = Shape (x) "
                "y = ConstantOfShape (s) z = ConstantOfShape <value = int64[1] {7}> (s) }\n",
};

const pf_mend pf_plain_range_mend = {
    .op_types = "Range",
    .name = "plain-range",
    .writes = "a Range of int64 from 0 by 1, and arithmetic",
    .write = write_plain_range,
    .examples = "13 (int64 a, int64 b) => (int64[?] up, int64[?] down, float[?] real) "
                "<int64 two = {2}, int64 back = {-3}, float from = {-9.5}, float by = {0.75}> "
                "{ up = Range (a, b, two) down = Range (a, b, back) to = Cast <to = 1> (b) "
                "real = Range (from, to, by) }\n",
};

const pf_mend pf_range_as_sum_mend = {
    .op_types = "Range",
    .name = "range-as-sum",
    .writes = "a CumSum of ones",
    .write = write_running_sum,
    .examples = "11 (int64 a, int64 b) => (int64[?] up, int64[?] down) <int64 one = {1}, "
                "int64 back = {-2}> { up = Range (a, b, one) down = Range (a, b, back) }\n",
};

const pf_mend pf_one_hot_mend = {
    .op_types = "OneHot",
    .name = "one-hot",
    .writes = "Equal and Where",
    .write = write_comparison,
    .examples = "13 (int64[N,5] i) => (float[N,4,5] y) <int64 d = {4}, float[2] v = {-1, 3}> "
                "{ y = OneHot <axis = 1> (i, d, v) }\n",
};
