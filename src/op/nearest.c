#include "op/nearest.h"

#include "base/checked.h"
#include "graph/attribute.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    LONGEST_AXIS = 1 << 16
};

static int64_t size_before(const pf_node *resize, size_t axis)
{
    return pf_value_size(resize->inputs[0], axis);
}

static int64_t size_after(const pf_node *resize, size_t axis)
{
    return pf_value_size(resize->outputs[0], axis);
}

bool pf_resizes_axis(const pf_node *resize, size_t axis)
{
    const pf_type *input = resize->inputs[0]->type, *output = resize->outputs[0]->type;
    return !pf_dim_equal(input->dims[axis], output->dims[axis]);
}

bool pf_is_static_nearest(const pf_node *resize)
{
    const Onnx__NodeProto *proto = resize->proto;
    const pf_value *input = pf_node_input(resize, 0), *output = pf_node_output(resize, 0);
    int64_t rank = pf_value_rank(input);
    if (rank < 1 || rank != pf_value_rank(output) || !input->type ||
        pf_value_size(pf_node_input(resize, 3), 0) < 1 ||
        !pf_attribute_is(proto, "mode", "nearest", "nearest") ||
        !pf_attribute_is(proto, "nearest_mode", "round_prefer_floor", "floor") ||
        !pf_attribute_is(proto, "coordinate_transformation_mode", "half_pixel", "asymmetric") ||
        !pf_attribute_is(proto, "keep_aspect_ratio_policy", "stretch", "stretch"))
        return false;
    for (size_t axis = 0; axis < (size_t)rank; axis++) {
        int64_t from = size_before(resize, axis), to = size_after(resize, axis);
        if (pf_resizes_axis(resize, axis) &&
            (pf_min(from, to) < 1 || pf_max(from, to) > LONGEST_AXIS))
            return false;
    }
    return true;
}

static double place(pf_nearest_rule rule, int64_t from, int64_t to, int64_t cell)
{
    switch (rule) {
    case PF_NEAREST_AS_PYTORCH:
        return (float)cell * ((float)from / (float)to);
    case PF_NEAREST_IN_FLOAT:
        return (float)cell / ((float)to / (float)from);
    case PF_NEAREST_IN_DOUBLE:
        return (double)cell * (1 / ((double)to / (double)from));
    default:
        return (double)(cell * from) / (double)to;
    }
}

int64_t pf_nearest_cell(const pf_node *resize, size_t axis, pf_nearest_rule rule, int64_t cell)
{
    int64_t from = size_before(resize, axis);
    return pf_min((int64_t)place(rule, from, size_after(resize, axis), cell), from - 1);
}

bool pf_nearest_differs(const pf_node *resize, pf_nearest_rule rule)
{
    for (size_t axis = 0; axis < resize->inputs[0]->type->rank; axis++) {
        int64_t cells = pf_resizes_axis(resize, axis) ? size_after(resize, axis) : 0;
        for (int64_t cell = 0; cell < cells; cell++)
            if (pf_nearest_cell(resize, axis, rule, cell) !=
                pf_nearest_cell(resize, axis, PF_NEAREST_AS_PYTORCH, cell))
                return true;
    }
    return false;
}
