/* Numbers in arithmetic that equal a size: the divisor of a mean, the bound of a coordinate. */
#include <math.h>

#include "op/read.h"
#include "recognise/source.h"
#include "reshape/numbers.h"
#include "reshape/solver.h"
#include "target/operand.h"

enum {
    SMALLEST_TELLING_AREA = 16, /* smaller numbers match by chance */
    SMALLEST_TELLING_SIDE = 16,
    SMALLEST_SCALE = 10,
    BRIGHTEST_PIXEL = 255,
    MAX_OFFSETS = 4096,
    ROUND_FACTORS = 1000, /* what divides this, or its reciprocal, is a short decimal */
    NEARBY_NODES = 4,
    NEARBY_USERS = 4,
};

static pf_dim reduced_cells(pf_solver *solver, const pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    const char *op = pf_or_empty(step->proto->op_type);
    if (pf_starts_with(op, "Global") && input->rank > 2)
        return pf_dim_product(solver->algebra, input->dims + 2, input->rank - 2);
    if (pf_equal(op, "MatMul") && input->rank > 0)
        return input->dims[input->rank - 1];
    const pf_type *output = step->outputs[0] ? step->outputs[0] : &pf_any_type;
    if (pf_equal(op, "Einsum") && input->rank > 1) {
        pf_dim cells = pf_dim_product(solver->algebra, input->dims + 1, input->rank - 1);
        return pf_dim_div(solver->algebra, cells, pf_number(pf_dim_factors(cells).coefficient));
    }
    if (!pf_starts_with(op, "Reduce") || !input->ranked || !output->ranked)
        return pf_number(1);
    return pf_dim_div(solver->algebra, pf_dim_product(solver->algebra, input->dims, input->rank),
                      pf_dim_product(solver->algebra, output->dims, output->rank));
}

/* What was summed stays with a value until weights are applied to it. */
void pf_note_sums(pf_solver *solver, pf_step *step)
{
    const pf_value *output = pf_node_output(step->node, 0);
    if (!output)
        return;
    pf_notes *notes = &solver->notes[output->id];
    pf_dim cells = reduced_cells(solver, step);
    bool weighs = pf_node_is(step->node, "Conv") || pf_node_is(step->node, "Gemm") ||
                  pf_node_is(step->node, "MatMul");
    const pf_sum *earlier = NULL;
    for (size_t i = 0; !weighs && !earlier && i < step->proto->n_input; i++)
        earlier = step->node->inputs[i] ? solver->notes[step->node->inputs[i]->id].sum : NULL;
    notes->sum = earlier ? earlier : notes->sum;
    if (!cells.term || pf_dim_is_opaque(cells))
        return;
    const pf_sum sum = {cells, earlier ? earlier->cells : pf_number(1), pf_in(step, 0)};
    notes->sum = pf_copy(solver->arena, &sum, 1, sizeof sum);
}

/* A constant operand, as the whole number that it is or is the reciprocal of. */
typedef struct number {
    size_t slot;
    int64_t value;
    bool reciprocal;
    bool lacks_evidence; /* that it equals a size makes it doubtful, and no more */
} number;

static bool read_number(const pf_step *step, size_t slot, number *found)
{
    const pf_type *type = pf_in(step, slot);
    if (type->count != 1 || type->items[0].term)
        return false;
    double value = pf_item_real(type->element, type->items[0]);
    *found = (number){.slot = slot, .reciprocal = value > 0 && value < 1};
    return (!found->reciprocal || pf_node_is(step->node, "Mul")) &&
           pf_read_whole(found->reciprocal ? 1 / value : value, &found->value);
}

static void doubt(pf_solver *solver, const number *given, pf_dim size)
{
    pf_guess_literal(solver, size, "the operand %s%" PRId64, given->reciprocal ? "1/" : "",
                     given->value);
}

/* The count itself, or one less as in an unbiased variance. */
static bool take_if_equal(pf_solver *solver, const number *given, pf_dim count, const char *what)
{
    int64_t less = pf_traced(count) - given->value;
    if (!count.term || less < 0 || less > 1)
        return false;
    if (given->lacks_evidence) {
        doubt(solver, given, count);
        return true;
    }
    count = pf_guess(solver, pf_dim_sub(solver->algebra, count, pf_number(less)), "%s", what);
    if (given->reciprocal)
        pf_edit_number(solver, "operand", given->slot, given->value, count)->kind =
            PF_EDIT_RECIPROCAL;
    else
        pf_edit_number(solver, "operand", given->slot, given->value, count);
    return true;
}

static bool take_count_of_sum(pf_solver *solver, const number *given, const pf_sum *sum)
{
    static const char what[] = "the number of cells in a sum";
    pf_algebra *algebra = solver->algebra;
    if (!sum)
        return false;
    if (take_if_equal(solver, given, sum->cells, what) ||
        take_if_equal(solver, given, pf_dim_mul(algebra, sum->cells, sum->earlier_cells), what))
        return true;
    /* A Gram matrix is divided by the channels too. */
    const pf_type *source = sum->source;
    for (size_t first = source->rank; first-- > 0;)
        if (given->value >= SMALLEST_TELLING_AREA &&
            take_if_equal(solver, given,
                          pf_dim_product(algebra, source->dims + first, source->rank - first),
                          what))
            return true;
    return false;
}

static bool take_area(pf_solver *solver, const number *given, const pf_type *type)
{
    bool telling = given->value >= SMALLEST_TELLING_AREA && given->value != BRIGHTEST_PIXEL;
    for (size_t first = 0; telling && first + 2 <= type->rank; first++)
        if (type->dims[type->rank - 1].term && type->dims[type->rank - 2].term &&
            take_if_equal(
                solver, given,
                pf_dim_product(solver->algebra, type->dims + type->rank - 2 - first, first + 2),
                "an area"))
            return true;
    return false;
}

/* Such as the number of tokens. A product is telling; a single side may match by chance. */
static bool take_own_size(pf_solver *solver, const number *given, const pf_type *type)
{
    if (given->value < SMALLEST_TELLING_AREA || given->value == BRIGHTEST_PIXEL)
        return false;
    for (size_t axis = type->rank; axis-- > 0;)
        if (pf_dim_factors(type->dims[axis]).count > 1 &&
            take_if_equal(solver, given, type->dims[axis], "a size of the other operand"))
            return true;
    return false;
}

/* How many different sizes of the other operand had this value: its sides, and their product.
 * `size` is one of them. */
static size_t find_own_sides(pf_solver *solver, const pf_step *step, const pf_type *type,
                             int64_t value, pf_dim *size)
{
    size_t found = 0, named;
    bool is_named = pf_source_reads_axis(step->node, type->rank, solver->arena, &named);
    for (size_t axis = 1; axis <= type->rank && type->rank > 2; axis++) {
        bool is_area = axis == type->rank;
        pf_dim own =
            is_area ? pf_dim_product(solver->algebra, type->dims + axis - 2, 2) : type->dims[axis];
        if (!own.term || pf_traced(own) != value || (is_named && axis != named) ||
            (found > 0 && pf_dim_equal(pf_at_new_size(solver, own), pf_at_new_size(solver, *size))))
            continue;
        *size = found == 0 || pf_changes(solver, own) ? own : *size;
        found++;
    }
    return found;
}

/* A side that no pool has miscounted holds no variable while leaks are sought. */
static bool equals_a_sound_side(const pf_solver *solver, const pf_type *type, int64_t value)
{
    for (size_t axis = 2; solver->leaks && axis < type->rank; axis++)
        if (pf_dim_is(type->dims[axis], value))
            return true;
    return false;
}

/* As in y / y.size(2). A factor is only doubtful, and nothing is guessed where the odds are even.
 */
static bool take_own_side(pf_solver *solver, const pf_step *step, const number *given,
                          const pf_value *data)
{
    pf_dim size;
    size_t found = find_own_sides(solver, step, data->type, given->value, &size);
    bool divides = given->reciprocal || (pf_node_is(step->node, "Div") && given->slot == 1);
    if (found == 0 || given->value == BRIGHTEST_PIXEL)
        return false;
    bool told = pf_source_reads_size(step->node, solver->arena);
    /* A scale such as 10 seldom happens to be the very size that was miscounted. */
    bool usual = !told && pf_is_usual_divisor(step->node, data, given->value, solver->arena) &&
                 (!solver->leaks || given->value < SMALLEST_SCALE);
    if ((!told && !divides) || given->lacks_evidence ||
        (usual && solver->leaks && !solver->task->ends_in_reshape))
        doubt(solver, given, divides || given->value > 2 ? size : pf_number(0));
    else if (found == 1 && !usual && !equals_a_sound_side(solver, data->type, given->value))
        take_if_equal(solver, given, size, "a side of the other operand");
    else if (pf_changes(solver, size))
        pf_refuse(solver, "the operand %" PRId64 " is %s", given->value,
                  usual ? "as likely a literal as the side of the other operand that it equals"
                        : "more than one side of the other operand, and those now differ");
    return true;
}

/* Any earlier size or area that it equals makes it doubtful, but no more. */
static void doubt_coincidence(pf_solver *solver, const pf_step *step, const number *given,
                              const pf_value *data)
{
    pf_dim size;
    if (pf_is_usual_divisor(step->node, data, given->value, solver->arena))
        return;
    if (!pf_find_size(solver, given->value, 0, 0, &size))
        size = pf_find_area(solver, given->value);
    doubt(solver, given, size);
}

/* Nobody divides by a literal 1. */
static void doubt_one(pf_solver *solver, const pf_step *step, size_t slot, const pf_type *data)
{
    const pf_type *type = pf_in(step, slot);
    pf_dim size;
    if (pf_node_is(step->node, "Div") && type->count == 1 && !type->items[0].term &&
        pf_item_real(type->element, type->items[0]) == 1 &&
        find_own_sides(solver, step, data, 1, &size) > 0)
        pf_guess_literal(solver, size, "the operand 1");
}

/* How many different sides of the inputs had this length, or one more. `side` is one of them. */
static size_t find_sides(pf_solver *solver, int64_t length, pf_dim *side)
{
    size_t found = 0;
    for (size_t i = 0; length >= SMALLEST_TELLING_SIDE && i < solver->inputs.count; i++) {
        const pf_type *type = solver->inputs.items[i]->type;
        for (size_t axis = 0; axis < type->rank; axis++) {
            pf_dim size = type->dims[axis];
            if (!size.term || (pf_traced(size) != length && pf_traced(size) != length + 1) ||
                (found > 0 &&
                 pf_dim_equal(pf_at_new_size(solver, size), pf_at_new_size(solver, *side))))
                continue;
            *side = found == 0 || pf_changes(solver, size) ? size : *side;
            found++;
        }
    }
    return length == BRIGHTEST_PIXEL ? 0 : found;
}

/* Coordinates go to a sampler or to the caller; what goes on to weights is a feature. */
static bool reaches_weights(const pf_value *value, int steps)
{
    static const char *const weighers[] = {"Conv", "Gemm", "MatMul", "Softmax", NULL};
    for (size_t i = 0; value && steps > 0 && i < value->users.count && i < NEARBY_USERS; i++) {
        const pf_node *user = value->users.items[i];
        if (pf_node_is_one_of(user, weighers) ||
            (!pf_node_is(user, "GridSample") && !pf_node_is(user, "RoiAlign") &&
             reaches_weights(pf_node_output(user, 0), steps - 1)))
            return true;
    }
    return false;
}

/* A layer's own activation, as in hardtanh(conv(x), 0, 20), on its way to the next layer. */
static bool is_between_layers(const pf_solver *solver, const pf_value *data)
{
    const pf_node *node = solver->step->node;
    return !pf_is_free_of_data(solver, data) && !pf_source_reads_size(node, solver->arena) &&
           reaches_weights(pf_node_output(node, 0), NEARBY_NODES);
}

static bool take_side(pf_solver *solver, const number *given, const pf_value *data)
{
    pf_dim side;
    size_t sides = find_sides(solver, given->value, &side);
    const pf_value *before = data->producer ? pf_node_input(data->producer, 0) : data;
    bool scales_pixels = data->is_input || (before && before->is_input);
    if (sides == 1 && !scales_pixels && !is_between_layers(solver, data))
        take_if_equal(solver, given, side, "a side of the input");
    else if (sides > 0)
        doubt(solver, given, side);
    return sides > 0;
}

/* Such as [w, h, w, h], by which boxes are scaled. */
static void check_list_of_sides(pf_solver *solver, const pf_step *step, size_t slot)
{
    const pf_type *type = pf_in(step, slot);
    pf_dim side, changing = pf_number(0);
    for (size_t i = 0; i < type->count; i++) {
        int64_t length;
        if (type->items[i].term ||
            !pf_read_whole(pf_item_real(type->element, type->items[i]), &length) ||
            find_sides(solver, length, &side) == 0)
            return;
        changing = pf_changes(solver, side) ? side : changing;
    }
    if (changing.term)
        pf_refuse(solver, "the constant '%s' lists the sides of the input",
                  step->node->inputs[slot]->name);
}

/* Such as the place where each channel starts in a flattened tensor. */
static void check_offsets(pf_solver *solver, const pf_step *step, size_t slot)
{
    const pf_value *operand = step->node->inputs[slot];
    pf_constant table;
    if (pf_in(step, slot)->element != PF_INT64 ||
        !pf_constant_of(operand, MAX_OFFSETS, solver->arena, &table) || table.count < 2 ||
        pf_constant_int(&table, 0) != 0)
        return;
    int64_t stride = pf_constant_int(&table, 1);
    if (stride >= SMALLEST_TELLING_AREA && pf_changes(solver, pf_find_area(solver, stride)))
        pf_refuse(solver, "the constant '%s' counts in steps of %" PRId64 ", which was an area",
                  operand->name, stride);
}

/* A Cast and a Sqrt or a Div of a traced size fold into a number that is not whole. */
static void check_root(pf_solver *solver, const pf_step *step, size_t slot, pf_dim count)
{
    const pf_type *type = pf_in(step, slot);
    double cells = (double)pf_traced(count);
    if (cells < 2 || type->count != 1 || type->items[0].term || !pf_changes(solver, count))
        return;
    double value = pf_item_real(type->element, type->items[0]);
    const double derived[] = {sqrt(cells), 1 / sqrt(cells), cells / (cells - 1)};
    for (size_t i = 0; i < PF_COUNT(derived); i++)
        if (fabs(value - derived[i]) <= 2e-7 * derived[i])
            pf_guess_literal(solver, count, "the operand %g, which could be made from a size,",
                             value);
}

static void check_roots(pf_solver *solver, const pf_step *step, size_t slot, const pf_value *data)
{
    const pf_type *type = data->type;
    if (solver->notes[data->id].sum)
        check_root(solver, step, slot, solver->notes[data->id].sum->cells);
    else if (type->rank == 4)
        check_root(solver, step, slot, pf_dim_product(solver->algebra, type->dims + 2, 2));
}

static bool take_count(pf_solver *solver, const number *given, const pf_value *data)
{
    if (take_area(solver, given, data->type) || take_own_size(solver, given, data->type))
        return true;
    for (size_t i = 0; given->value > BRIGHTEST_PIXEL + 1 && i < solver->inputs.count; i++)
        if (take_area(solver, given, solver->inputs.items[i]->type))
            return true;
    return false;
}

/* People multiply by 0.2 or by 16 of their own accord, but not by 1/22. */
static bool is_round_factor(const pf_solver *solver, const number *given)
{
    const pf_node *node = solver->step->node;
    return pf_node_is(node, "Mul") && !pf_source_reads_size(node, solver->arena) &&
           (ROUND_FACTORS % given->value == 0 || (given->value & (given->value - 1)) == 0);
}

static void **recurring_factor(pf_solver *solver, const number *given)
{
    const int64_t key[] = {given->value, given->reciprocal};
    return pf_map_slot_bytes(solver->arena, &solver->literals,
                             pf_copy(solver->arena, key, 1, sizeof key), sizeof key);
}

/* As in topk(scores.flatten(1)) // classes: the index counts along something that stays. */
static bool counts_fixed_items(const pf_solver *solver, const pf_value *index, int64_t count)
{
    static const char *const pickers[] = {"ArgMax", "ArgMin", "TopK", NULL};
    const pf_node *source = pf_value_producer(index);
    for (int step = 0; source && step < NEARBY_NODES && !pf_node_is_one_of(source, pickers); step++)
        source = pf_value_producer(pf_node_input(source, 0));
    const pf_value *scores =
        source && pf_node_is_one_of(source, pickers) ? pf_node_input(source, 0) : NULL;
    size_t axis;
    if (!scores || !scores->type ||
        !pf_resolve_axis(pf_read_int(source, "axis"), scores->type->rank, &axis))
        return false;
    const pf_list factors = pf_factors_of(solver, scores->type->dims[axis]);
    return !scores->type->dims[axis].term || pf_dim_is(factors.items[factors.count - 1], count);
}

static void examine_operand(pf_solver *solver, const pf_step *step, const pf_value *data,
                            size_t slot)
{
    bool scales = pf_node_is(step->node, "Mul") || pf_node_is(step->node, "Div");
    bool indexes = !pf_element_is_real(data->type->element) && !pf_node_is(step->node, "Clip");
    number given;
    pf_dim size;
    bool whole = read_number(step, slot, &given);
    if (whole && pf_has_literal_use(step->node, data, given.value, solver->arena))
        return;
    /* Such as the stride of windows whose places are computed from the sizes. */
    if (whole && indexes && given.value <= PF_LARGEST_USUAL_KERNEL &&
        pf_is_free_of_data(solver, data))
        return;
    if (whole && indexes && counts_fixed_items(solver, data, given.value))
        return;
    if (whole && scales && take_count_of_sum(solver, &given, solver->notes[data->id].sum))
        return;
    /* One that has scaled another tensor, where it equalled no size, is the network's own. */
    given.lacks_evidence = whole && !indexes && is_round_factor(solver, &given);
    if (given.lacks_evidence && *recurring_factor(solver, &given))
        return;
    if (whole && scales &&
        (take_count(solver, &given, data) ||
         (!indexes && take_own_side(solver, step, &given, data))))
        return;
    if (pf_in(step, slot)->count > 1 && !solver->leaks)
        check_list_of_sides(solver, step, slot);
    if (indexes && !solver->leaks)
        check_offsets(solver, step, slot);
    if (scales && !indexes)
        check_roots(solver, step, slot, data);
    if (!whole) {
        doubt_one(solver, step, slot, data->type);
        return;
    }
    /* A flat index is taken apart by the width, which is the last axis. */
    if (indexes && pf_find_size(solver, given.value, 3, 4, &size))
        take_if_equal(solver, &given, size, "the width of a tensor");
    else if (!take_side(solver, &given, data) && scales)
        doubt_coincidence(solver, step, &given, data);
    if (given.lacks_evidence && !solver->turn.reported && !solver->leaks)
        *recurring_factor(solver, &given) = solver;
}

void pf_examine_arithmetic(pf_solver *solver, pf_step *step)
{
    pf_examine_broadcast(solver, step);
    /* A sum over a mask of ones counts as data: it follows the size. */
    size_t data_slot =
        pf_is_constant_input(solver, 0) && !solver->notes[step->node->inputs[0]->id].sum;
    const pf_value *data = pf_node_input(step->node, data_slot);
    const pf_type *type = pf_in(step, data_slot);
    if (!solver->final || !data || !data->type ||
        !(solver->from_input[data->id] || solver->notes[data->id].sum) ||
        (type->items && !pf_element_is_real(type->element)))
        return;
    for (size_t slot = 0; slot < step->proto->n_input && slot < PF_LIST_SLOTS; slot++)
        if (slot != data_slot && pf_is_constant_input(solver, slot))
            examine_operand(solver, step, data, slot);
}
