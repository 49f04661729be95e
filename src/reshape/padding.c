/* Pads that were computed from a size: to match another tensor, a multiple, or SAME padding. */
#include "recognise/source.h"
#include "reshape/solver.h"

enum {
    LOOK_AHEAD = 3,
    SMALLEST_PATCH = 4, /* the stride of a patch embedding */
    LARGEST_USUAL_MARGIN = 4,
    USUAL_MULTIPLE = 32, /* the stride of most detectors */
};

bool pf_pads_are_same(const pf_axis *window, int64_t size)
{
    if (size < 1 || pf_axis_span(window) < window->stride)
        return false;
    int64_t total = pf_same_total_pad(window, size);
    return window->pad_begin == total / 2 && window->pad_end == total - total / 2;
}

static int64_t listed(const pf_node *node, const char *name, size_t index, int64_t fallback)
{
    pf_ints values = pf_attribute_ints(node->proto, name);
    int64_t value = index < values.count ? values.items[index] : fallback;
    return value >= 0 && value <= PF_MAX_EXTENT ? value : 0;
}

/* The window that a convolution or a pool slides along one axis of its input. */
static bool read_window(const pf_solver *solver, const pf_node *node, size_t axis, size_t rank,
                        pf_axis *window)
{
    bool quantized = pf_node_is(node, "QLinearConv");
    if (!node || axis < 2 || pf_attribute_int(node->proto, "ceil_mode", 0) ||
        !pf_attribute_is(node->proto, "auto_pad", "NOTSET", "NOTSET") ||
        !(quantized || pf_node_is(node, "Conv") || pf_node_is(node, "ConvInteger") ||
          pf_operator_of(node->proto) != PF_OP_NONE))
        return false;
    const pf_type *weights = pf_old_type(solver, pf_node_input(node, quantized ? 3 : 1));
    size_t i = axis - 2;
    *window = (pf_axis){
        .kernel = listed(node, "kernel_shape", i,
                         axis < weights->rank ? pf_traced(weights->dims[axis]) : 0),
        .stride = listed(node, "strides", i, 1),
        .dilation = listed(node, "dilations", i, 1),
        .pad_begin = listed(node, "pads", i, 0),
        .pad_end = listed(node, "pads", rank - 2 + i, 0),
    };
    return window->kernel > 0 && window->stride > 0 && window->dilation > 0;
}

/* Shares a total out between the two ends, with the odd cell at the end. */
static void centre(pf_algebra *algebra, pf_dim total, pf_dim *begin, pf_dim *end)
{
    *begin = pf_dim_div(algebra, total, pf_number(2));
    *end = pf_dim_sub(algebra, total, *begin);
}

/* Returns the padded size. */
static pf_dim pad_as_same(pf_solver *solver, const pf_axis *window, pf_dim size, pf_dim *begin,
                          pf_dim *end)
{
    pf_algebra *algebra = solver->algebra;
    pf_dim covered = pf_dim_mul(algebra, pf_dim_ceil_div(algebra, size, window->stride),
                                pf_number(window->stride));
    pf_dim padded = pf_dim_add(algebra, covered, pf_number(pf_axis_span(window) - window->stride));
    centre(algebra, pf_dim_sub(algebra, padded, size), begin, end);
    pf_guess(solver, size, "SAME padding");
    return padded;
}

/* A Pad whose amounts are all numbers. */
typedef struct padded {
    const pf_type *input;
    pf_padding was;
    pf_list now;
    int64_t begins[PF_MAX_RANK], ends[PF_MAX_RANK];
    const pf_node *user; /* the only one that reads its cells, or NULL */
} padded;

static const pf_node *only_reader(const pf_value *value)
{
    const pf_node *reader = NULL;
    for (size_t i = 0; value && i < value->users.count; i++) {
        if (pf_node_is(value->users.items[i], "Shape"))
            continue;
        if (reader)
            return NULL;
        reader = value->users.items[i];
    }
    return reader;
}

static bool read_pad(const pf_step *step, padded *pad)
{
    *pad = (padded){.input = pf_in(step, 0), .user = only_reader(pf_node_output(step->node, 0))};
    if (!pf_read_padding(step, &pad->was))
        return false;
    pad->now = pad->was.pads;
    for (size_t i = 0; i < pad->now.count; i++) {
        size_t index = i % pad->was.count;
        pf_dim size = pad->input->dims[pad->was.axes[index]], amount = pad->now.items[i];
        /* An amount that is computed follows the size, unless it only tops it up to a number. */
        pf_dim total = pf_dim_add(step->algebra, pad->now.items[index],
                                  pad->now.items[pad->was.count + index]);
        int64_t *traced = i < pad->was.count ? &pad->begins[index] : &pad->ends[index];
        if ((amount.term && pf_dim_add(step->algebra, size, total).term) ||
            !pf_dim_example(amount, traced) || *traced > PF_MAX_EXTENT || *traced < -PF_MAX_EXTENT)
            return false;
    }
    return true;
}

/* As in F.pad(x, (0, 1, 0, 1)). A computed amount may hide behind a 0, or behind the 2 of a //. */
static bool spells_amounts(const pf_solver *solver, const padded *pad)
{
    const pf_node *node = solver->step->node;
    bool pads_something = false;
    for (size_t i = 0; i < 2 * pad->was.count; i++) {
        int64_t amount = i < pad->was.count ? pad->begins[i] : pad->ends[i - pad->was.count];
        if (amount != 0 && !pf_source_spells(node, amount, solver->arena))
            return false;
        pads_something = pads_something || amount != 0;
    }
    return pads_something && !pf_source_divides(node, solver->arena);
}

/* Ports of TensorFlow's pools are modules. TorchScript names a Pad outside any module /Pad. */
static bool may_as_well_be_literal(const pf_node *node, const padded *pad)
{
    return pf_starts_with(node->proto->name, "/Pad") && !strchr(node->proto->name + 1, '/') &&
           pf_operator_of(pad->user->proto) != PF_OP_NONE;
}

static void refuse_new_amounts(pf_solver *solver, const padded *pad)
{
    for (size_t i = 0; solver->final && i < pad->now.count; i++)
        if (pf_changes(solver, pad->now.items[i]))
            pf_refuse(solver, "pads=%s is as likely a literal as the SAME padding that it equals",
                      pf_list_text(solver->plan, &pad->was.pads));
}

static bool guess_same(pf_solver *solver, const pf_step *step, padded *pad)
{
    pf_axis windows[PF_MAX_RANK] = {0};
    bool strided = false;
    for (size_t i = 0; i < pad->was.count; i++) {
        size_t axis = pad->was.axes[i];
        pf_axis *window = &windows[i];
        if (axis < 2 && pad->begins[i] == 0 && pad->ends[i] == 0)
            continue;
        if (!read_window(solver, pad->user, axis, pad->input->rank, window) || window->pad_begin ||
            window->pad_end)
            return false;
        window->pad_begin = pad->begins[i];
        window->pad_end = pad->ends[i];
        if (!pf_was_fixed(solver, pad->input->dims[axis]) ||
            !pf_pads_are_same(window, pf_traced(pad->input->dims[axis])))
            return false;
        /* Even reflection is a layer's own, whatever the size. */
        strided = strided || (window->stride > 1 &&
                              (pad->begins[i] != pad->ends[i] ||
                               pf_attribute_is(step->proto, "mode", "constant", "constant")));
    }
    for (size_t i = 0; strided && i < pad->was.count; i++)
        if (windows[i].stride > 1)
            pf_set_size(solver, pad->was.axes[i],
                        pad_as_same(solver, &windows[i], pad->input->dims[pad->was.axes[i]],
                                    &pad->now.items[i], &pad->now.items[pad->was.count + i]));
    if (strided && may_as_well_be_literal(step->node, pad))
        refuse_new_amounts(solver, pad);
    return strided;
}

/* Even, causal or otherwise, it makes up for the window that follows. */
static bool serves_a_window(const pf_solver *solver, const padded *pad, size_t index)
{
    pf_axis window;
    int64_t total = pad->begins[index] + pad->ends[index];
    return read_window(solver, pad->user, pad->was.axes[index], pad->input->rank, &window) &&
           total > 0 && total < pf_axis_span(&window) &&
           (pad->begins[index] == pad->ends[index] || pad->ends[index] == 0 || window.stride == 1);
}

/* The Concat that ends a torch.roll of this value, or NULL. */
static const pf_node *end_of_roll(const pf_value *value)
{
    const pf_node *join = NULL;
    for (size_t i = 0; value && i < value->users.count; i++) {
        const pf_node *user = value->users.items[i];
        if (pf_node_is(user, "Shape"))
            continue;
        const pf_node *next = only_reader(pf_node_output(user, 0));
        if (!pf_node_is(user, "Slice") || !pf_node_is(next, "Concat") || (join && next != join))
            return NULL;
        join = next;
    }
    return join;
}

static const pf_node *reader_after_rolls(const pf_value *value)
{
    for (int axis = 0; axis < PF_MAX_RANK && end_of_roll(value); axis++)
        value = pf_node_output(end_of_roll(value), 0);
    return only_reader(value);
}

/* The window that a Reshape cuts an axis into, or 0. Where several pairs of its sizes multiply to
 * that axis, the one in the same place counts. */
static int64_t window_of_cut(const pf_type *whole, size_t axis, int64_t size, const pf_type *cut)
{
    double before = 1, cut_before = 1;
    for (size_t i = 0; i < axis && i < whole->rank; i++)
        before *= (double)pf_traced(whole->dims[i]);
    int64_t found = 0;
    for (size_t i = 1; i + 1 < cut->rank; i++) {
        int64_t count = pf_traced(cut->dims[i]), width = pf_traced(cut->dims[i + 1]);
        cut_before *= (double)pf_traced(cut->dims[i - 1]);
        if (width > 1 && size % width == 0 && size / width == count &&
            (found == 0 || cut_before == before))
            found = width;
    }
    return found;
}

/* The window that a later node cuts the padded axis into, or 0. */
static int64_t later_window(const pf_solver *solver, const padded *pad, size_t index, int64_t size)
{
    const pf_node *user = pad->user;
    pf_axis window;
    if (read_window(solver, user, pad->was.axes[index], pad->input->rank, &window) &&
        window.pad_begin == 0 && window.stride > 1 &&
        (window.kernel == window.stride || window.stride >= SMALLEST_PATCH))
        return window.stride;
    const pf_value *output = pf_node_output(solver->step->node, 0);
    user = reader_after_rolls(output);
    for (int hop = 0; user && !pf_node_is(user, "Reshape") && hop < LOOK_AHEAD; hop++) {
        user = only_reader(pf_node_output(user, 0));
    }
    const pf_type *cut = pf_old_type(solver, user ? pf_node_output(user, 0) : NULL);
    int64_t width = pf_node_is(user, "Reshape") ? window_of_cut(pf_old_type(solver, output),
                                                                pad->was.axes[index], size, cut)
                                                : 0;
    if (width > 0)
        return width;
    return pf_node_input(solver->step->node, 0)->is_input ? USUAL_MULTIPLE : 0;
}

static bool pads_nothing(const padded *pad)
{
    for (size_t i = 0; i < pad->was.count; i++)
        if (pad->begins[i] != 0 || pad->ends[i] != 0)
            return false;
    return true;
}

static bool is_side_of_an_input(const pf_solver *solver, size_t axis, int64_t size)
{
    const pf_values *inputs = &solver->task->graph->main->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const pf_type *type = pf_old_type(solver, inputs->items[i]);
        if (!inputs->items[i]->initializer && axis < type->rank &&
            pf_dim_is(type->dims[axis], size))
            return true;
    }
    return false;
}

/* The window that the amounts of this axis fill up to a multiple of, or 0. */
static int64_t filled_window(const pf_solver *solver, const padded *pad, size_t index)
{
    int64_t begin = pad->begins[index], end = pad->ends[index];
    int64_t traced = pf_traced(pad->input->dims[pad->was.axes[index]]) + begin + end;
    int64_t window = later_window(solver, pad, index, traced);
    bool fills = window > 1 && traced % window == 0 && begin + end >= 0 && begin + end < window;
    return fills && (begin != end || begin == 0) ? window : 0;
}

/* A side that was a multiple already tells nothing, if another is padded to some other end. */
static bool pads_only_to_multiples(const pf_solver *solver, const padded *pad)
{
    for (size_t i = 0; i < pad->was.count; i++)
        if (pad->begins[i] + pad->ends[i] != 0 && filled_window(solver, pad, i) == 0)
            return false;
    return true;
}

static pf_dim guess_padded_size(pf_solver *solver, const padded *pad, size_t index)
{
    pf_algebra *algebra = solver->algebra;
    pf_dim size = pad->input->dims[pad->was.axes[index]];
    int64_t begin = pad->begins[index], end = pad->ends[index];
    int64_t traced = pf_traced(size) + begin + end;
    /* The exporter may have cut the leaked window off again, to get back to the input's size. */
    if (solver->leaks && begin + end < 0 &&
        is_side_of_an_input(solver, pad->was.axes[index], traced))
        return pf_number(traced);
    int64_t multiple = solver->leaks ? 0 : filled_window(solver, pad, index);
    if (multiple > 0 && (end != begin || pads_only_to_multiples(solver, pad)))
        return pf_guess(
            solver,
            pf_dim_mul(algebra, pf_dim_ceil_div(algebra, size, multiple), pf_number(multiple)),
            "padding to a multiple of %" PRId64, multiple);
    if (begin != end || pads_nothing(pad) || begin > LARGEST_USUAL_MARGIN)
        pf_guess_literal(solver, size, "pads=%s", pf_list_text(solver->plan, &pad->was.pads));
    return pf_dim_add(algebra, size, pf_number(begin + end));
}

/* (w // 2, w - w // 2) and (0, w) are alike while w is 0 or 1. */
static bool fits_both_ends(const padded *pad)
{
    for (size_t i = 0; i < pad->was.count; i++)
        if (pad->begins[i] != 0 || (pad->ends[i] != 0 && pad->ends[i] != 1))
            return false;
    return true;
}

/* Both spellings are usual where a later node needs the size. A multiple is filled at the end. */
static void refuse_unknown_end(pf_solver *solver, const padded *pad, pf_dim total, bool forced)
{
    const pf_node *node = solver->step->node;
    if (!solver->final || solver->leaks || !fits_both_ends(pad) ||
        pf_source_divides(node, solver->arena) || pf_source_pads_end(node, solver->arena))
        return;
    bool cuts = pf_turns_negative(solver, total);
    if (cuts ||
        (forced && pf_turns_negative(solver, pf_dim_sub(solver->algebra, pf_number(1), total))))
        pf_refuse(solver, "pads=%s would have to %s, and does not show at which end",
                  pf_list_text(solver->plan, &pad->was.pads),
                  cuts ? "cut cells off" : "add several cells");
}

static void share_out(pf_solver *solver, padded *pad, size_t index, pf_dim padded_size, bool forced)
{
    pf_algebra *algebra = solver->algebra;
    pf_dim total = pf_dim_sub(algebra, padded_size, pad->input->dims[pad->was.axes[index]]);
    pf_dim *begin = &pad->now.items[index], *end = begin + pad->was.count;
    bool centred = !solver->final || !pf_source_pads_end(solver->step->node, solver->arena);
    bool at_start = pad->begins[index] != 0 && pad->ends[index] == 0;
    bool begins_anywhere = false;
    for (size_t i = 0; i < pad->was.count; i++) {
        /* TorchScript folds // of a negative number with the wrong rounding. */
        int64_t both = pad->begins[i] + pad->ends[i];
        centred = centred && (pad->begins[i] == pf_floor_div(both, 2) ||
                              (pad->begins[i] < 0 && pad->begins[i] == both / 2));
        begins_anywhere = begins_anywhere || pad->begins[i] != 0;
    }
    *begin = pf_number(pad->begins[index]);
    *end = pf_number(pad->ends[index]);
    if (pf_dim_is(total, pad->begins[index] + pad->ends[index]))
        return;
    refuse_unknown_end(solver, pad, total, forced);
    if (centred && (forced || begins_anywhere))
        centre(algebra, total, begin, end);
    else if (at_start)
        *begin = total;
    else
        *end = pf_dim_sub(algebra, total, *begin);
    pf_guess(solver, total, "what the size lacks, added %s",
             centred    ? "on both sides"
             : at_start ? "at the start"
                        : "at the end");
}

void pf_examine_pad(pf_solver *solver, pf_step *step)
{
    padded pad;
    if (!read_pad(step, &pad))
        return;
    bool same = !solver->leaks && !spells_amounts(solver, &pad) && guess_same(solver, step, &pad);
    for (size_t i = 0; !same && i < pad.was.count; i++) {
        size_t axis = pad.was.axes[i];
        int64_t traced = pf_traced(pad.input->dims[axis]), total = pad.begins[i] + pad.ends[i];
        /* An axis that was dynamic has baked nothing. */
        if (!pad.input->dims[axis].term || !pf_was_fixed(solver, pad.input->dims[axis]) ||
            traced < 1 || (axis == 0 && total == 0) || serves_a_window(solver, &pad, i))
            continue;
        pf_dim size;
        bool forced = pf_settled(solver, i, traced + total, &size);
        if (!forced)
            size = pf_fill_hole(solver, i, guess_padded_size(solver, &pad, i));
        share_out(solver, &pad, i, size, forced);
        pf_set_size(solver, axis, size);
    }
    pf_edit_list(solver, "pads", 1, &pad.was.pads, &pad.now);
}

/* PyTorch's convolutions pad evenly, so uneven pads come from a Pad that was folded in. */
void pf_examine_conv(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list was = pf_step_list(step, "pads", SIZE_MAX), now = was;
    size_t axes = was.count / 2;
    pf_axis windows[PF_MAX_RANK];
    bool uneven = false, same = true;
    if (solver->leaks || input->rank != axes + 2)
        return;
    for (size_t i = 0; i < axes; i++) {
        if (!read_window(solver, step->node, i + 2, input->rank, &windows[i]) ||
            !pf_was_fixed(solver, input->dims[i + 2]))
            return;
        uneven = uneven || (windows[i].stride > 1 && windows[i].pad_begin < windows[i].pad_end);
        same = same && pf_pads_are_same(&windows[i], pf_traced(input->dims[i + 2]));
    }
    for (size_t i = 0; uneven && i < axes; i++) {
        pf_dim size = input->dims[i + 2];
        if (!same) {
            pf_guess_literal(solver, size, "pads=%s", pf_list_text(solver->plan, &was));
            continue;
        }
        pad_as_same(solver, &windows[i], size, &now.items[i], &now.items[axes + i]);
        pf_set_size(solver, i + 2, pf_dim_ceil_div(solver->algebra, size, windows[i].stride));
    }
    if (uneven && same)
        pf_edit_list(solver, "pads", SIZE_MAX, &was, &now);
}

void pf_examine_conv_transpose(pf_solver *solver, pf_step *step)
{
    pf_list fixed = pf_step_list(step, "output_shape", SIZE_MAX);
    const pf_type *input = pf_in(step, 0);
    for (size_t axis = 2; fixed.count > 0 && axis < input->rank; axis++)
        if (pf_changes(solver, input->dims[axis]))
            pf_refuse(solver, "output_shape=%s fixes its size", pf_list_text(solver->plan, &fixed));
}
