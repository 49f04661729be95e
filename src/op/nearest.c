#include "op/nearest.h"

#include <math.h>

#include "graph/attribute.h"
#include "shape/infer.h"

enum {
    LONGEST_AXIS = 1 << 16,
    LARGEST_DENOMINATOR = 1000,
    /* A dynamic axis is tried at each size of the input, until both its ends are this long. */
    LARGEST_INPUT = 4096,
    LONGEST_TRIED = 512,
    /* Stands for a size whose tie to the other end is unknown. Every rule misses 2 to 82. */
    UNRELATED_SIZE = 82,
};

/* The file has a float, where PyTorch had the double nearest to 1.2 or to a third. */
static bool read_fraction(const pf_type *scales, pf_resized_axis *axis)
{
    pf_dim item = scales->items[axis->axis];
    double scale = item.term ? 0 : pf_item_real(scales->element, item);
    if (!(scale > 0 && scale < LONGEST_AXIS))
        return false;
    for (axis->over = 1; axis->over <= LARGEST_DENOMINATOR; axis->over++) {
        axis->times = llrint(scale * (double)axis->over);
        if ((float)axis->times / (float)axis->over == (float)scale)
            return true;
    }
    return false;
}

static bool is_in_range(pf_dim size)
{
    return size.term || (size.offset >= 1 && size.offset <= LONGEST_AXIS);
}

static bool has_pytorchs_modes(const Onnx__NodeProto *proto)
{
    return pf_attribute_is(proto, "mode", "nearest", "nearest") &&
           pf_attribute_is(proto, "nearest_mode", "round_prefer_floor", "floor") &&
           pf_attribute_is(proto, "coordinate_transformation_mode", "half_pixel", "asymmetric") &&
           pf_attribute_is(proto, "keep_aspect_ratio_policy", "stretch", "stretch");
}

bool pf_read_nearest(const pf_node *resize, pf_nearest *nearest)
{
    const pf_value *input = pf_node_input(resize, 0), *output = pf_node_output(resize, 0);
    const pf_value *scales = pf_node_input(resize, 2);
    int64_t rank = pf_value_rank(input);
    if (rank < 1 || rank != pf_value_rank(output) || !input->type || !output->type ||
        !has_pytorchs_modes(resize->proto))
        return false;
    bool is_scaled = pf_value_size(pf_node_input(resize, 3), 0) < 1;
    if (is_scaled && (!scales || !scales->type || (int64_t)scales->type->count != rank ||
                      pf_attribute_find(resize->proto, "axes")))
        return false;
    nearest->count = 0;
    for (size_t i = 0; i < (size_t)rank; i++) {
        pf_resized_axis axis = {
            .axis = i, .from = input->type->dims[i], .to = output->type->dims[i]};
        if (is_scaled && !read_fraction(scales->type, &axis))
            return false;
        if (is_scaled ? axis.times == axis.over : pf_dim_equal(axis.from, axis.to))
            continue;
        if (!is_in_range(axis.from) || !is_in_range(axis.to))
            return false;
        nearest->axes[nearest->count++] = axis;
    }
    return true;
}

/* An axis at one size. */
typedef struct stretch {
    int64_t from, to;
    float step;  /* PyTorch's, from one output cell to the next */
    float scale; /* the file's */
} stretch;

static stretch stretch_of(const pf_resized_axis *axis, int64_t from, int64_t to)
{
    /* On a small image PyTorch ignores a scale that keeps the size or doubles it. */
    bool by_sizes = axis->over == 0 || to == from || to == 2 * from;
    return (stretch){
        from, to, by_sizes ? (float)from / (float)to : (float)axis->over / (float)axis->times,
        axis->over == 0 ? (float)to / (float)from : (float)axis->times / (float)axis->over};
}

static int64_t pytorchs_cell(const stretch *at, int64_t cell)
{
    return pf_min((int64_t)((float)cell * at->step), at->from - 1);
}

static int64_t cell_by(pf_nearest_rule rule, const stretch *at, int64_t cell)
{
    int64_t place = rule == PF_NEAREST_IN_FLOAT ? (int64_t)((float)cell / at->scale)
                    : rule == PF_NEAREST_IN_DOUBLE
                        ? (int64_t)((double)cell * (1 / ((double)at->to / (double)at->from)))
                        : cell * at->from / at->to;
    return pf_min(place, at->from - 1);
}

int64_t pf_nearest_cell(const pf_resized_axis *axis, int64_t cell)
{
    const stretch at = stretch_of(axis, axis->from.offset, axis->to.offset);
    return pytorchs_cell(&at, cell);
}

static int64_t scaled_size(const pf_resized_axis *axis, int64_t from)
{
    return (int64_t)((double)from * ((double)axis->times / (double)axis->over));
}

bool pf_fraction_gives_size(const pf_resized_axis *axis)
{
    for (int64_t from = axis->over; from <= LONGEST_AXIS; from += axis->over)
        if (scaled_size(axis, from) != from * axis->times / axis->over)
            return false;
    return true;
}

/* Between short axes of given sizes, only the cells that begin at an edge are in question. */
static int64_t cells_between_edges(const stretch *at)
{
    int64_t left = at->from, right = at->to;
    while (right > 0) {
        int64_t rest = left % right;
        left = right;
        right = rest;
    }
    return at->to / left;
}

static void try_size(const pf_resized_axis *axis, int64_t from, int64_t to, pf_nearest_miss *misses)
{
    const stretch at = stretch_of(axis, from, to);
    bool is_dynamic = !pf_is_static_axis(axis);
    int64_t stride = is_dynamic && axis->over == 0 ? cells_between_edges(&at) : 1;
    for (pf_nearest_rule rule = 0; rule < PF_NEAREST_RULES; rule++) {
        bool missed = rule == PF_NEAREST_IN_FLOAT && axis->over > 0 &&
                      (int64_t)((float)from * at.scale) != to;
        for (int64_t cell = 0; misses[rule].from == 0 && !missed && cell < to; cell += stride)
            missed = cell_by(rule, &at, cell) != pytorchs_cell(&at, cell);
        if (missed && misses[rule].from == 0)
            misses[rule] = (pf_nearest_miss){from, to, is_dynamic};
    }
}

static const pf_term *first_symbol(pf_dim size)
{
    if (!size.term || size.term->kind == PF_TERM_SYMBOL)
        return size.term;
    return first_symbol(size.term->operands[size.term->operands[0].term ? 0 : 1]);
}

static bool is_power_of_two(int64_t number)
{
    return (number & (number - 1)) == 0;
}

static void try_every_size(const pf_resized_axis *axis, pf_nearest_miss *misses)
{
    const pf_term *symbol = first_symbol(axis->from.term ? axis->from : axis->to);
    int64_t last_from = 0, last_to = 0;
    for (int64_t size = 1; size <= LARGEST_INPUT && pf_min(last_from, last_to) < LONGEST_TRIED;
         size++) {
        int64_t from, to;
        if (!pf_dim_value(axis->from, symbol, size, UNRELATED_SIZE, &from) || from < 1 ||
            from > LONGEST_AXIS)
            continue;
        if (axis->over > 0)
            to = scaled_size(axis, from);
        else if (!pf_dim_value(axis->to, symbol, size, UNRELATED_SIZE, &to))
            continue;
        if (to < 1 || to > LONGEST_AXIS || (from == last_from && to == last_to))
            continue;
        if (to % from != 0 || !is_power_of_two(to / from) || axis->over > 1)
            try_size(axis, from, to, misses);
        last_from = from;
        last_to = to;
    }
}

void pf_find_nearest_misses(const pf_node *resize, pf_nearest_miss misses[PF_NEAREST_RULES])
{
    pf_nearest nearest;
    memset(misses, 0, PF_NEAREST_RULES * sizeof *misses);
    if (!pf_read_nearest(resize, &nearest))
        return;
    for (size_t i = 0; i < nearest.count; i++) {
        const pf_resized_axis *axis = &nearest.axes[i];
        if (pf_is_static_axis(axis))
            try_size(axis, axis->from.offset, axis->to.offset, misses);
        else if (axis->over != 1 || !is_power_of_two(axis->times))
            try_every_size(axis, misses);
    }
}
