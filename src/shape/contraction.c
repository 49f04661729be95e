/* Operators that sum over axes: reductions, products, recurrences and transforms. */
#include "shape/fold.h"
#include "shape/inference.h"

enum {
    OPSET_GEMM_OF_ANY_RANK = 29
};

static pf_type *out_reduced(pf_step *step, const bool *reduced, int32_t element)
{
    const pf_type *input = pf_in(step, 0);
    bool keeps = pf_attribute_int(step->proto, "keepdims", 1);
    pf_dim dims[PF_MAX_RANK];
    size_t rank = 0;
    for (size_t i = 0; i < input->rank; i++)
        if (keeps || !reduced[i])
            dims[rank++] = reduced[i] ? pf_number(1) : input->dims[i];
    return pf_out_shaped(step, element, rank, dims);
}

static void reduce_items(pf_step *step, const pf_type *input, pf_type *output)
{
    const char *op = step->proto->op_type + strlen("Reduce");
    if (input->count < 1 || input->rank != 1 || !pf_type_reserve_items(step->algebra, output))
        return;
    op = pf_equal(op, "Prod") ? "Mul" : op;
    bool folds =
        pf_equal(op, "Mul") || pf_equal(op, "Sum") || pf_equal(op, "Min") || pf_equal(op, "Max");
    output->items[0] = folds ? input->items[0] : pf_unknown(step->algebra, PF_UNBOUNDED);
    for (size_t i = 1; folds && i < input->count; i++)
        output->items[0] =
            pf_fold_arithmetic(step, op, input->element, output->items[0], input->items[i]);
}

void pf_rule_reduce(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list listed = pf_step_list(step, "axes", 1);
    size_t axes[PF_MAX_RANK];
    if (!input->ranked || !pf_resolve_axes(&listed, listed.count, input->rank, axes)) {
        bool keeps = input->ranked && pf_attribute_int(step->proto, "keepdims", 1);
        pf_out_shaped(step, input->element, keeps ? input->rank : SIZE_MAX, NULL);
        return;
    }
    if (listed.count == 0 && pf_attribute_int(step->proto, "noop_with_empty_axes", 0)) {
        pf_rule_same_shape(step);
        return;
    }
    bool reduced[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < (listed.count > 0 ? listed.count : input->rank); i++)
        reduced[listed.count > 0 ? axes[i] : i] = true;
    reduce_items(step, input, out_reduced(step, reduced, input->element));
}

void pf_rule_arg_reduce(pf_step *step)
{
    bool reduced[PF_MAX_RANK] = {0};
    size_t axis;
    if (!pf_step_axis(step, 0, pf_in(step, 0)->rank, &axis)) {
        pf_out_unranked(step, PF_INT64);
        return;
    }
    reduced[axis] = true;
    out_reduced(step, reduced, PF_INT64);
}

static void multiply(pf_step *step, const pf_type *left, const pf_type *right, int32_t element)
{
    if (left->rank == 0 || right->rank == 0) {
        pf_out_unranked(step, element);
        return;
    }
    pf_type stacks[] = {*left, *right};
    for (size_t i = 0; i < 2; i++)
        stacks[i].rank -= stacks[i].rank > 1 ? 2 : 1;
    const pf_type *stack = pf_broadcast_types(step, &stacks[0], &stacks[1], element);
    pf_same(step, left->dims[left->rank - 1], right->dims[stacks[1].rank]);
    pf_dim dims[PF_MAX_RANK + 2];
    size_t rank = 0;
    for (; rank < stack->rank; rank++)
        dims[rank] = stack->dims[rank];
    if (left->rank > 1)
        dims[rank++] = left->dims[left->rank - 2];
    if (right->rank > 1)
        dims[rank++] = right->dims[right->rank - 1];
    pf_out_shaped(step, element, rank, dims);
}

void pf_rule_mat_mul(pf_step *step)
{
    const pf_type *left = pf_in(step, 0), *right = pf_in(step, 1);
    multiply(step, left, right, left->element ? left->element : right->element);
}

void pf_rule_qlinear_mat_mul(pf_step *step)
{
    multiply(step, pf_in(step, 0), pf_in(step, 3), pf_in(step, 7)->element);
}

void pf_rule_mat_mul_integer(pf_step *step)
{
    multiply(step, pf_in(step, 0), pf_in(step, 1), PF_INT32);
}

static const pf_type *matrix(pf_step *step, size_t slot, const char *transposed)
{
    const pf_type *input = pf_in(step, slot);
    bool any_rank =
        slot == 0 && step->opset >= OPSET_GEMM_OF_ANY_RANK && pf_node_is(step->node, "Gemm");
    if (input->rank != 2 && !any_rank)
        return pf_type_new(step->algebra, input->element, 2, NULL);
    if (input->rank < 2 || !pf_attribute_int(step->proto, transposed, 0))
        return input;
    pf_type *swapped = pf_type_like(step->algebra, input, input->element);
    swapped->dims[input->rank - 2] = input->dims[input->rank - 1];
    swapped->dims[input->rank - 1] = input->dims[input->rank - 2];
    return swapped;
}

void pf_rule_gemm(pf_step *step)
{
    const pf_type *left = matrix(step, 0, "transA"), *right = matrix(step, 1, "transB");
    multiply(step, left, right, left->element ? left->element : right->element);
    if (step->proto->n_output > 0)
        pf_broadcast_types(step, step->outputs[0], pf_in(step, 2), PF_UNDEFINED);
}

void pf_rule_qgemm(pf_step *step)
{
    multiply(step, matrix(step, 0, "transA"), matrix(step, 3, "transB"),
             pf_has_input(step, 8) ? pf_in(step, 8)->element : PF_FLOAT);
}

typedef struct subscripts {
    pf_dim sizes[128]; /* by letter */
    size_t uses[128];
    const pf_type *ellipsis;
} subscripts;

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Reads the `length` characters that label one operand. */
static bool read_operand(pf_step *step, const char *labels, size_t length, const pf_type *operand,
                         subscripts *seen)
{
    size_t letters = 0, axis = 0;
    for (size_t i = 0; i < length; i++)
        letters += is_letter(labels[i]);
    if (!operand->ranked || letters > operand->rank)
        return false;
    bool spread = false;
    for (size_t i = 0; i < length; i++) {
        if (labels[i] == '.' && !spread) {
            pf_type rest = {.ranked = true, .rank = operand->rank - letters};
            rest.dims = operand->dims + axis;
            seen->ellipsis = pf_broadcast_types(step, seen->ellipsis, &rest, PF_UNDEFINED);
            axis += rest.rank;
            spread = true;
        } else if (is_letter(labels[i])) {
            size_t letter = (size_t)labels[i];
            pf_dim size = operand->dims[axis++];
            seen->sizes[letter] =
                seen->uses[letter]++ ? pf_broadcast(step, seen->sizes[letter], size) : size;
        }
    }
    return axis == operand->rank;
}

static const char *implicit_result(const subscripts *seen, pf_arena *arena)
{
    pf_text result = {.arena = arena};
    pf_text_add(&result, "...");
    for (size_t letter = 0; letter < PF_COUNT(seen->uses); letter++)
        if (seen->uses[letter] == 1)
            pf_text_format(&result, "%c", (char)letter);
    return pf_text_string(&result);
}

void pf_rule_einsum(pf_step *step)
{
    pf_arena *arena = step->algebra->arena;
    const char *labels = pf_attribute_string(step->proto, "equation", "", arena);
    subscripts seen = {.ellipsis = pf_type_new(step->algebra, PF_UNDEFINED, 0, NULL)};
    pf_out_unranked(step, pf_in(step, 0)->element);
    for (size_t slot = 0; slot < step->proto->n_input; slot++) {
        size_t length = strcspn(labels, ",-");
        if (!read_operand(step, labels, length, pf_in(step, slot), &seen))
            return;
        labels += length + (labels[length] == ',');
    }
    pf_dim dims[2 * PF_MAX_RANK];
    size_t rank = 0;
    bool spread = false;
    for (labels = *labels ? labels : implicit_result(&seen, arena); *labels; labels++) {
        if (rank > PF_MAX_RANK || (is_letter(*labels) && !seen.uses[(size_t)*labels]))
            return;
        if (is_letter(*labels))
            dims[rank++] = seen.sizes[(size_t)*labels];
        for (size_t i = 0; *labels == '.' && !spread && i < seen.ellipsis->rank; i++)
            dims[rank++] = seen.ellipsis->dims[i];
        spread = spread || *labels == '.';
    }
    pf_out_shaped(step, pf_in(step, 0)->element, rank, dims);
}

void pf_rule_recurrent(pf_step *step)
{
    const pf_type *input = pf_in(step, 0), *weights = pf_in(step, 1), *recurrence = pf_in(step, 2);
    if (input->rank != 3)
        input = pf_type_new(step->algebra, input->element, 3, NULL);
    if (weights->rank == 3)
        pf_same(step, input->dims[2], weights->dims[2]);
    size_t batch_first = pf_attribute_int(step->proto, "layout", 0) != 0;
    pf_dim length = input->dims[batch_first], batch = input->dims[!batch_first];
    for (size_t slot = 5; slot <= 6; slot++)
        if (pf_in(step, slot)->rank == 3)
            batch = pf_same(step, batch, pf_in(step, slot)->dims[!batch_first]);
    pf_dim ways = pf_number(1 + pf_attribute_is(step->proto, "direction", "", "bidirectional"));
    pf_dim hidden = recurrence->rank == 3 ? recurrence->dims[2] : pf_unknown(step->algebra, 0);
    pf_out_shaped(step, input->element, 4,
                  batch_first ? (pf_dim[]){batch, length, ways, hidden}
                              : (pf_dim[]){length, ways, batch, hidden});
    pf_dim state[] = {batch_first ? batch : ways, batch_first ? ways : batch, hidden};
    for (size_t slot = 1; slot <= 2; slot++)
        pf_out(step, slot, pf_type_new(step->algebra, input->element, 3, state));
}

void pf_rule_attention(pf_step *step)
{
    const pf_type *query = pf_in(step, 0), *value = pf_in(step, 2), *mask = pf_in(step, 3);
    pf_type *output = pf_out_like(step, query, query->element);
    if (query->rank < 3)
        return;
    if (mask->rank >= 2)
        pf_broadcast(step, query->dims[query->rank - 2], mask->dims[mask->rank - 2]);
    pf_dim width =
        value->rank == query->rank ? value->dims[value->rank - 1] : pf_unknown(step->algebra, 0);
    if (query->rank == 3) {
        width = pf_dim_div(step->algebra, width,
                           pf_number(pf_attribute_int(step->proto, "kv_num_heads", 0)));
        width = pf_dim_mul(step->algebra, width,
                           pf_number(pf_attribute_int(step->proto, "q_num_heads", 0)));
    }
    output->dims[output->rank - 1] = width;
}

static pf_dim frequency_bins(pf_step *step, pf_dim length, bool one_sided)
{
    return one_sided ? pf_dim_add(step->algebra, pf_dim_div(step->algebra, length, pf_number(2)),
                                  pf_number(1))
                     : length;
}

void pf_rule_stft(pf_step *step)
{
    pf_algebra *algebra = step->algebra;
    const pf_type *signal = pf_in(step, 0), *window = pf_in(step, 2);
    pf_list hop = pf_step_list(step, NULL, 1), given = pf_step_list(step, NULL, 3);
    pf_type *output = pf_out_shaped(step, signal->element, 4, NULL);
    output->dims[3] = pf_number(2);
    if (signal->rank < 2 || hop.count != 1 || (given.count != 1 && window->rank != 1))
        return;
    pf_dim frame = window->rank == 1 ? window->dims[0] : given.items[0];
    pf_dim hops = pf_dim_div(algebra, pf_dim_sub(algebra, signal->dims[1], frame), hop.items[0]);
    output->dims[0] = signal->dims[0];
    output->dims[1] = pf_dim_add(algebra, hops, pf_number(1));
    output->dims[2] = frequency_bins(step, frame, pf_attribute_int(step->proto, "onesided", 1));
}

void pf_rule_dft(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list length = pf_step_list(step, NULL, 1), listed = pf_step_list(step, NULL, 2);
    bool one_sided = pf_attribute_int(step->proto, "onesided", 0);
    size_t axes[PF_MAX_RANK];
    if ((one_sided && pf_attribute_int(step->proto, "inverse", 0)) ||
        (length.given && length.count != 1) ||
        !(listed.given ? pf_resolve_axes(&listed, 1, input->rank, axes)
                       : pf_step_axis(step, step->opset < 20 ? 1 : -2, input->rank, axes))) {
        pf_out_shaped(step, input->element, input->ranked ? input->rank : SIZE_MAX, NULL);
        return;
    }
    pf_type *output = pf_out_like(step, input, input->element);
    output->dims[axes[0]] = frequency_bins(
        step, length.given ? pf_as_size(step, length.items[0]) : input->dims[axes[0]], one_sided);
    output->dims[output->rank - 1] = pf_number(2);
}
