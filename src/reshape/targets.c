/* Nodes that are told their output's size. */
#include <math.h>

#include "recognise/source.h"
#include "reshape/solver.h"

enum {
    FIRST_OPSET_WITHOUT_SCALES = 13,
    PREPARING_STEPS = 4, /* a Cast, a Transpose, a mean and a scale */
};

/* A list of sizes in the making. */
typedef struct target {
    pf_list was, now;
    bool open[PF_MAX_LIST]; /* still to be guessed */
    size_t open_count;
} target;

static void open_hole(pf_solver *solver, target *sizes, size_t index, bool never_broadcast)
{
    pf_dim item = sizes->was.items[index];
    if (item.term || item.offset < 1)
        return;
    sizes->open[index] = !pf_settled(solver, index, item.offset, &sizes->now.items[index]);
    sizes->open_count += sizes->open[index];
    solver->opened[index]->never_broadcast = never_broadcast;
}

static bool guess_from_shape(pf_solver *solver, target *sizes)
{
    const pf_value *like = pf_find_shape(solver, &sizes->was, sizes->open, &sizes->now);
    for (size_t i = 0; like && i < sizes->was.count; i++)
        if (sizes->open[i])
            pf_fill_hole(solver, i,
                         pf_guess(solver, sizes->now.items[i], "the size of '%s'", like->name));
    return like != NULL;
}

/* A whole multiple or a whole fraction of the node's own input, the same on every axis. */
static bool guess_from_ratio(pf_solver *solver, target *sizes, const pf_dim *own)
{
    int64_t times = 0, over = 0;
    bool varies = false;
    for (size_t i = 0; i < sizes->was.count; i++) {
        int64_t from = pf_traced(own[i]), to = sizes->was.items[i].offset;
        if (!sizes->open[i])
            continue;
        if (from < 1 || to == 1)
            return false;
        varies = varies || own[i].term;
        if (times == 0) {
            times = pf_max(to / from, 1);
            over = pf_max(from / to, 1);
        }
        if (to / times != from / over || to % times != 0 || (over > 1 && over != 2 && over != 4))
            return false;
    }
    for (size_t i = 0; varies && i < sizes->was.count; i++) {
        pf_dim size =
            pf_dim_div(solver->algebra, pf_dim_mul(solver->algebra, own[i], pf_number(times)),
                       pf_number(pf_max(over, 1)));
        if (sizes->open[i])
            sizes->now.items[i] =
                pf_fill_hole(solver, i, pf_guess(solver, size, "a ratio to its input"));
    }
    return varies;
}

static bool is_written_out(const pf_solver *solver, const target *sizes)
{
    int64_t sides[PF_MAX_AXES];
    size_t count = sizes->open_count;
    if (!pf_source_resizes_to(solver->step->node, count, solver->arena, sides))
        return false;
    for (size_t i = 0, next = 0; i < sizes->was.count; i++)
        if (sizes->open[i] && !pf_dim_is(sizes->was.items[i], sides[next++]))
            return false;
    return true;
}

/* A network that starts by resizing its input to the size that it has, means that size. */
static bool restates_its_input(const pf_solver *solver, const target *sizes, const pf_dim *own)
{
    const pf_node *node = solver->step->node;
    const pf_value *data = pf_node_input(node, 0);
    for (int step = 0; data && data->producer && step < PREPARING_STEPS; step++)
        data = pf_node_is(data->producer, "Conv") ? NULL : pf_node_input(data->producer, 0);
    for (size_t i = 0; i < sizes->was.count; i++)
        if (sizes->open[i] && !pf_dim_is(sizes->was.items[i], pf_traced(own[i])))
            return false;
    return data && data->is_input && solver->inputs.count == 1 &&
           !pf_source_reads_size(node, solver->arena);
}

/* The size of an earlier tensor is the likelier, unless the line of source says otherwise. */
static bool guess_image(pf_solver *solver, target *sizes, const pf_dim *own)
{
    if (restates_its_input(solver, sizes, own))
        return false;
    bool is_product = pf_source_multiplies_size(solver->step->node, solver->arena);
    return (is_product && guess_from_ratio(solver, sizes, own)) ||
           guess_from_shape(solver, sizes) || guess_from_ratio(solver, sizes, own);
}

/* `own` has the input's size for each item. */
static pf_list settle_image(pf_solver *solver, const pf_list *was, const pf_dim *own,
                            size_t leading)
{
    target sizes = {.was = *was, .now = *was};
    for (size_t i = 0; i < was->count; i++) {
        bool unchanged = !was->items[i].term && pf_traced(own[i]) == was->items[i].offset;
        bool channels_last = i > 1 && i + 1 == was->count && !own[i].term && own[1].term;
        if (unchanged && (i < leading || channels_last))
            sizes.now.items[i] = own[i];
        else
            open_hole(solver, &sizes, i, true);
    }
    if (sizes.open_count == 0 || is_written_out(solver, &sizes) ||
        guess_image(solver, &sizes, own) || solver->leaks)
        return sizes.now;
    for (size_t i = 0; i < was->count; i++) {
        /* A fixed input that is blown up has nothing of its own that changes. */
        pf_dim beside = own[i].term || pf_is_constant_input(solver, 0)
                            ? own[i]
                            : pf_unknown(solver->algebra, 0);
        if (sizes.open[i])
            pf_guess_literal(solver, beside, "sizes=%s", pf_list_text(solver->plan, was));
    }
    return sizes.now;
}

static bool is_whole(double value)
{
    return fabs(value - rint(value)) < 1e-6 * value;
}

/* As a person would choose it: in quarters, thirds or twentieths, or one over a whole number. */
static bool is_round(double scale)
{
    return is_whole(scale * 60) || is_whole(1 / scale);
}

/* Below opset 11, exporters turn a size into scales. Those are computed, or no round numbers. */
static bool read_hidden_sizes(pf_solver *solver, const pf_step *step, pf_list *sizes)
{
    size_t slot = step->opset < 11 ? 1 : 2;
    const pf_type *input = pf_in(step, 0),
                  *scales = pf_old_type(solver, pf_node_input(step->node, slot));
    if (scales->count != input->rank || !pf_type_is_constant(scales) || solver->leaks ||
        pf_attribute_find(step->proto, "axes"))
        return false;
    bool hidden = !pf_type_is_constant(pf_in(step, slot));
    *sizes = (pf_list){.given = true, .counted = true, .count = input->rank};
    for (size_t i = 0; i < input->rank; i++) {
        double scale = pf_item_real(scales->element, scales->items[i]);
        double size = scale * (double)pf_traced(input->dims[i]);
        if (!(size >= 1 && size < INT32_MAX && is_whole(size)))
            return false;
        sizes->items[i] = pf_number(llrint(size));
        hidden = hidden || !is_round(scale);
    }
    return hidden;
}

void pf_examine_resize(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list was = pf_step_list(step, NULL, 3), listed = pf_step_list(step, "axes", SIZE_MAX);
    bool from_scales = was.count == 0;
    if (from_scales && !read_hidden_sizes(solver, step, &was))
        return;
    if (!input->ranked && !listed.given)
        input = pf_type_new(solver->algebra, input->element, was.count, NULL);
    size_t axes[PF_MAX_RANK];
    if (was.count == 0 || !pf_resolve_axes(&listed, was.count, input->rank, axes))
        return;
    pf_dim own[PF_MAX_RANK];
    for (size_t i = 0; i < was.count; i++)
        own[i] = input->dims[axes[i]];
    pf_list now = settle_image(solver, &was, own, listed.given ? 0 : 2);
    pf_edit *edit = pf_edit_list(solver, "sizes", 3, &was, &now);
    solver->turn.rewritten = from_scales && solver->final && pf_type_changes(solver, input);
    if (from_scales && step->opset < FIRST_OPSET_WITHOUT_SCALES) {
        edit->kind = PF_EDIT_SCALES;
        edit->slot = step->opset < 11 ? 1 : 2;
        for (size_t i = 0; i < was.count; i++)
            edit->scaled[i] = pf_at_new_size(solver, own[i]);
    }
}

void pf_examine_target(pf_solver *solver, pf_step *step)
{
    bool unpools = pf_node_is(step->node, "MaxUnpool");
    const pf_type *input = pf_in(step, 0);
    size_t slot = unpools ? 2 : 1;
    size_t leading = unpools ? 2 : pf_node_is(step->node, "AffineGrid") ? 1 : 0;
    pf_list was = pf_step_list(step, NULL, slot);
    pf_dim own[PF_MAX_LIST];
    for (size_t i = 0; i < was.count; i++)
        own[i] = i < leading && i < input->rank ? input->dims[i] : pf_number(0);
    if (!unpools && leading > 0 && was.count > 1)
        own[leading++] = was.items[1]; /* the channels, which AffineGrid ignores */
    pf_list now = settle_image(solver, &was, own, leading);
    pf_edit_list(solver, "shape", slot, &was, &now);
}

static void guess_each_size(pf_solver *solver, target *sizes)
{
    for (size_t i = 0; i < sizes->was.count; i++) {
        pf_dim size;
        const pf_value *like = sizes->open[i] ? pf_find_size(solver, sizes->was.items[i].offset, i,
                                                             sizes->was.count, &size)
                                              : NULL;
        if (like)
            sizes->now.items[i] =
                pf_fill_hole(solver, i, pf_guess(solver, size, "the size of '%s'", like->name));
    }
}

void pf_examine_expand(pf_solver *solver, pf_step *step)
{
    bool tiles = pf_node_is(step->node, "Tile"), fills = pf_node_is(step->node, "ConstantOfShape");
    const pf_type *input = fills ? &pf_any_type : pf_in(step, 0);
    const pf_type *old = pf_old_type(solver, pf_node_output(step->node, 0));
    /* Short lists of integers are shapes and pads on their way, not data. */
    if (old->items && !pf_element_is_real(old->element) && old->rank <= 1)
        return;
    target sizes = {.was = pf_step_list(step, NULL, !fills)};
    sizes.now = sizes.was;
    for (size_t i = 0; i < sizes.was.count; i++) {
        size_t back = sizes.was.count - i;
        pf_dim own = back <= input->rank ? input->dims[input->rank - back] : pf_number(1);
        pf_dim item = sizes.was.items[i];
        /* A 1 may be a batch, which comes first or, in a recurrent state, second. */
        if (pf_dim_is(item, 1) ? pf_dim_is(own, 1) && i < 2 : pf_traced(own) == 1)
            open_hole(solver, &sizes, i, false);
        else if (!tiles && !item.term && item.offset > 1 && pf_traced(own) == item.offset)
            sizes.now.items[i] = own;
        if (sizes.open[i] && item.offset == 1)
            sizes.open[i] = false;
    }
    if (sizes.open_count > 0 && !guess_from_shape(solver, &sizes))
        guess_each_size(solver, &sizes);
    pf_edit_list(solver, tiles ? "repeats" : "shape", !fills, &sizes.was, &sizes.now);
}

static bool has_size(const pf_type *type, int64_t size)
{
    for (size_t axis = 0; axis < type->rank; axis++)
        if (pf_traced(type->dims[axis]) == size)
            return true;
    return false;
}

void pf_examine_grid(pf_solver *solver, pf_step *step)
{
    const pf_type *image = pf_in(step, 0), *grid = pf_in(step, 1);
    for (size_t axis = 2; !solver->leaks && grid->rank == image->rank && axis < image->rank; axis++)
        if (pf_dim_is(grid->dims[axis - 1], pf_traced(image->dims[axis])) &&
            pf_changes(solver, image->dims[axis]))
            pf_refuse(solver, "the grid '%s' (%s) has the size that the image had",
                      step->node->inputs[1]->name, pf_type_text(grid, solver->arena));
}

/* The last net: an output that is fixed at an input's height and width, by whatever means. */
void pf_doubt_fixed_image(pf_solver *solver, pf_step *step)
{
    const pf_value *output = pf_node_output(step->node, 0);
    const pf_type *type = output ? step->outputs[0] : NULL;
    if (!type || !solver->from_input[output->id] || solver->turn.reported)
        return;
    for (size_t i = 0; i < solver->inputs.count; i++) {
        const pf_type *input = solver->inputs.items[i]->type;
        const pf_dim *sides = input->rank >= 4 ? input->dims + input->rank - 2 : NULL;
        for (size_t axis = 1; sides && axis + 1 < type->rank; axis++) {
            int64_t height = pf_traced(sides[0]), width = pf_traced(sides[1]);
            bool inherited = false;
            for (size_t slot = 0; slot < step->proto->n_input; slot++)
                inherited = inherited || has_size(pf_in(step, slot), height);
            if (!inherited && pf_dim_is(type->dims[axis], height) &&
                pf_dim_is(type->dims[axis + 1], width))
                pf_guess_literal(solver, sides[pf_changes(solver, sides[1])],
                                 "its output's size %s", pf_type_text(type, solver->arena));
        }
    }
}
