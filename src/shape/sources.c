/* Operators that make a tensor from attributes or from sizes. */
#include <math.h>

#include "shape/inference.h"

static void out_attribute_list(pf_step *step, const Onnx__AttributeProto *attribute, bool real,
                               bool scalar)
{
    pf_dim length = pf_number((int64_t)(real ? attribute->n_floats : attribute->n_ints));
    pf_type *output = pf_out_shaped(step, real ? PF_FLOAT : PF_INT64, !scalar, &length);
    if (pf_type_reserve_items(step->algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] = real ? pf_real(scalar ? attribute->f : attribute->floats[i])
                                    : pf_number(scalar ? attribute->i : attribute->ints[i]);
}

void pf_rule_constant(pf_step *step)
{
    if (step->proto->n_attribute != 1)
        return;
    const Onnx__AttributeProto *attribute = step->proto->attribute[0];
    const char *name = attribute->name;
    bool real = pf_starts_with(name, "value_float");
    if (attribute->t)
        pf_out(step, 0,
               pf_type_of_tensor(step->algebra, step->inference->graph->model, attribute->t));
    else if (real || pf_starts_with(name, "value_int"))
        out_attribute_list(step, attribute, real, name[strlen(name) - 1] != 's');
}

static pf_type *out_of_listed_shape(pf_step *step, int32_t element, const char *attribute)
{
    pf_list shape = pf_step_list(step, attribute, 0);
    for (size_t i = 0; i < shape.count; i++)
        shape.items[i] = pf_as_size(step, shape.items[i]);
    return pf_out_shaped(step, element, shape.counted ? shape.count : SIZE_MAX, shape.items);
}

void pf_rule_constant_of_shape(pf_step *step)
{
    const Onnx__AttributeProto *attribute = pf_attribute_find(step->proto, "value");
    const pf_type *fill =
        attribute && attribute->t
            ? pf_type_of_tensor(step->algebra, step->inference->graph->model, attribute->t)
            : NULL;
    pf_type *output = out_of_listed_shape(step, fill ? fill->element : PF_FLOAT, NULL);
    if ((!fill || fill->count == 1) && pf_type_reserve_items(step->algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] = fill ? fill->items[0] : pf_real(0);
}

static size_t clamped_axis(int64_t axis, size_t rank)
{
    return (size_t)(axis < 0 ? pf_max(axis + (int64_t)rank, 0) : pf_min(axis, (int64_t)rank));
}

void pf_rule_shape(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    if (!input->ranked) {
        pf_out_shaped(step, PF_INT64, 1, NULL);
        return;
    }
    size_t start = clamped_axis(pf_attribute_int(step->proto, "start", 0), input->rank);
    size_t end = clamped_axis(pf_attribute_int(step->proto, "end", INT64_MAX), input->rank);
    pf_out(step, 0,
           pf_type_of_list(step->algebra, input->dims + start, end > start ? end - start : 0));
}

void pf_rule_size(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_type *output = pf_out_shaped(step, PF_INT64, 0, NULL);
    if (input->ranked && pf_type_reserve_items(step->algebra, output))
        output->items[0] = pf_dim_product(step->algebra, input->dims, input->rank);
}

/* Only a whole number of steps is certain: runtimes round the rest in different precisions. */
static pf_dim real_range_length(pf_step *step, int32_t element, const pf_dim *range)
{
    double values[3];
    for (size_t i = 0; i < 3; i++) {
        values[i] = range[i].term ? NAN : pf_item_real(element, range[i]);
        if (!(fabs(values[i]) < 0x1p20) || values[i] * 8 != floor(values[i] * 8))
            return pf_unknown(step->algebra, 0);
    }
    return values[2] == 0 ? pf_unknown(step->algebra, 0)
                          : pf_number((int64_t)fmax(ceil((values[1] - values[0]) / values[2]), 0));
}

void pf_rule_range(pf_step *step)
{
    pf_algebra *algebra = step->algebra;
    int32_t element = pf_in(step, 0)->element;
    pf_type *output = pf_out_shaped(step, element, 1, NULL);
    pf_dim range[3];
    for (size_t i = 0; i < 3; i++) {
        if (pf_in(step, i)->count != 1 || pf_in(step, i)->element != element)
            return;
        range[i] = pf_in(step, i)->items[0];
    }
    if (pf_element_is_real(element)) {
        output->dims[0] = real_range_length(step, element, range);
        return;
    }
    int64_t delta = range[2].offset;
    if (range[2].term || delta == INT64_MIN)
        return;
    pf_dim span = pf_dim_sub(algebra, range[delta > 0], range[delta <= 0]);
    output->dims[0] = pf_dim_ceil_div(algebra, pf_dim_max(algebra, span, pf_number(0)),
                                      delta > 0 ? delta : -delta);
    if (pf_type_reserve_items(algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] =
                i == 0 ? range[0] : pf_dim_add(algebra, output->items[i - 1], range[2]);
}

void pf_rule_random(pf_step *step)
{
    out_of_listed_shape(step, (int32_t)pf_attribute_int(step->proto, "dtype", PF_FLOAT), "shape");
}

void pf_rule_random_like(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_out_like(step, input, (int32_t)pf_attribute_int(step->proto, "dtype", input->element));
}

void pf_rule_window_function(pf_step *step)
{
    out_of_listed_shape(step, (int32_t)pf_attribute_int(step->proto, "output_datatype", PF_FLOAT),
                        NULL);
}
