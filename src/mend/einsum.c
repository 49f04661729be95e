/* An Einsum of one or two operands is a Transpose, or a MatMul whose other axes broadcast. It may
 * take no diagonal, and not broadcast along a summed axis. */
#include "mend/parts.h"
#include "op/empty.h"
#include "shape/type.h"

enum {
    MAX_LABELS = 2 * PF_MAX_RANK + 2
};

/* A tensor and a character for each of its axes. Those of an ellipsis are 1, 2 and so on, from the
 * back. */
typedef struct operand {
    const char *name;
    char labels[MAX_LABELS + 1];
    int64_t sizes['z' + 1]; /* by label */
} operand;

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static void append(char *labels, char label)
{
    size_t length = strlen(labels);
    if (length < MAX_LABELS)
        labels[length] = label;
}

/* Reads one term and moves past it. False if a letter stands twice. */
static bool read_term(const char **text, int64_t hidden, char *labels)
{
    for (; **text && **text != ',' && **text != '-'; ++*text) {
        if (pf_starts_with(*text, "...")) {
            for (int64_t i = hidden; i > 0; i--)
                append(labels, (char)i);
            *text += 2;
        } else if (is_letter(**text) && !strchr(labels, **text)) {
            append(labels, **text);
        } else if (**text != ' ') {
            return false;
        }
    }
    return true;
}

static bool read_equation(const pf_mending *mending, operand *operands, char *result)
{
    const pf_node *node = mending->node;
    const char *text = pf_read_string(node, "equation", mending->patch->arena);
    int64_t most_hidden = 0;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        int64_t rank = pf_value_rank(node->inputs[i]), hidden = rank;
        text += i > 0 && *text == ',';
        for (size_t j = strcspn(text, ",-"); j-- > 0;)
            hidden -= is_letter(text[j]);
        operands[i].name = pf_mend_input(mending, i);
        if (hidden < 0 || rank > PF_MAX_RANK || !read_term(&text, hidden, operands[i].labels) ||
            (int64_t)strlen(operands[i].labels) != rank)
            return false;
        for (size_t axis = 0; operands[i].labels[axis]; axis++)
            operands[i].sizes[(size_t)operands[i].labels[axis]] =
                pf_value_size(node->inputs[i], axis);
        most_hidden = pf_max(most_hidden, hidden);
    }
    if (pf_starts_with(text, "->")) {
        text += 2;
        return read_term(&text, most_hidden, result) && !*text;
    }
    for (int64_t i = most_hidden; i > 0; i--)
        append(result, (char)i);
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (!strchr(operands[0].labels, letter) != !strchr(operands[1].labels, letter))
            append(result, (char)letter);
    return !*text;
}

/* Applies an operator to the axes whose labels are not among `kept`, and drops them. */
static void drop_axes(pf_patch *patch, const char *op_type, operand *x, const char *kept)
{
    int64_t axes[MAX_LABELS];
    size_t count = 0;
    operand result = *x;
    memset(result.labels, 0, sizeof result.labels);
    for (size_t i = 0; x->labels[i]; i++) {
        if (strchr(kept, x->labels[i]))
            append(result.labels, x->labels[i]);
        else
            axes[count++] = (int64_t)i;
    }
    if (count == 0)
        return;
    Onnx__NodeProto *node = pf_build_axes(patch, op_type, op_type, x->name, (pf_ints){axes, count});
    if (pf_equal(op_type, "ReduceSum"))
        pf_with_int(patch, node, "keepdims", 0);
    result.name = node->output[0];
    *x = result;
}

/* Puts the axes in this order, with a size of 1 for each label that the operand lacks. */
static const char *arrange(pf_patch *patch, const operand *x, const char *order)
{
    int64_t sources[MAX_LABELS], added[MAX_LABELS];
    size_t moved = 0, missing = 0;
    bool in_order = true;
    for (size_t i = 0; order[i]; i++) {
        const char *found = strchr(x->labels, order[i]);
        in_order &= !found || found == x->labels + moved;
        if (found)
            sources[moved++] = found - x->labels;
        else
            added[missing++] = (int64_t)i;
    }
    const char *y = x->name;
    if (!in_order)
        y = pf_build_transpose(patch, "Transpose", y, (pf_ints){sources, moved});
    if (missing > 0)
        y = pf_build_axes(patch, "Unsqueeze", "Unsqueeze", y, (pf_ints){added, missing})->output[0];
    return y;
}

/* The last label of the result that only `own` has, or else `none`. */
static char free_label(const char *result, const operand *own, const operand *other, char none)
{
    for (size_t i = strlen(result); i-- > 0;)
        if (strchr(own->labels, result[i]) && !strchr(other->labels, result[i]))
            return result[i];
    return none;
}

/* A stack of matrices, with `label` for their rows and all of `summed` for their columns. */
static const char *as_matrices(pf_patch *patch, const operand *x, const char *stack, char label,
                               const char *summed)
{
    const char *order = pf_format(patch->arena, "%s%c%s", stack, label, *summed ? summed : "+");
    const char *y = arrange(patch, x, order);
    if (strlen(summed) <= 1)
        return y;
    int64_t sizes[2 * MAX_LABELS + 1];
    for (size_t i = 0; order[i]; i++)
        sizes[i] = strchr(x->labels, order[i]) ? x->sizes[(size_t)order[i]] : 1;
    return pf_build_regroup(patch, "merged", y, (pf_ints){sizes, strlen(order)}, strlen(stack) + 1,
                            0);
}

static operand multiply(pf_patch *patch, const operand *left, const operand *right,
                        const char *result)
{
    char row = free_label(result, left, right, '<'), column = free_label(result, right, left, '>');
    char stack[MAX_LABELS + 1] = {0}, summed[MAX_LABELS + 1] = {0};
    for (const char *label = result; *label; label++)
        if (*label != row && *label != column)
            append(stack, *label);
    for (const char *label = left->labels; *label; label++)
        if (!strchr(result, *label))
            append(summed, *label);
    const char *rows = as_matrices(patch, left, stack, row, summed);
    operand columns = {.name = as_matrices(patch, right, stack, column, summed)}, product = {0};
    memcpy(columns.labels, stack, sizeof stack);
    memcpy(product.labels, stack, sizeof stack);
    append(columns.labels, column);
    append(columns.labels, '+');
    const char *turned = arrange(patch, &columns, pf_format(patch->arena, "%s+%c", stack, column));
    product.name = PF_BUILD(patch, "MatMul", "MatMul", rows, turned);
    append(product.labels, row);
    append(product.labels, column);
    drop_axes(patch, "Squeeze", &product, result);
    return product;
}

/* Einsum broadcasts an axis of size 1 that it sums over, and MatMul does not. */
static bool labels_fit(const pf_node *node, const operand *operands, const char *result)
{
    for (const char *label = result; *label; label++)
        if (!strchr(operands[0].labels, *label) && !strchr(operands[1].labels, *label))
            return false;
    for (size_t i = 0; operands[0].labels[i]; i++) {
        const char *twin = strchr(operands[1].labels, operands[0].labels[i]);
        if (twin && !strchr(result, *twin) &&
            (pf_value_size(node->inputs[0], i) == 1) !=
                (pf_value_size(node->inputs[1], (size_t)(twin - operands[1].labels)) == 1))
            return false;
    }
    return strlen(result) <= PF_MAX_RANK;
}

static bool write_einsum(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    size_t count = mending->node->proto->n_input;
    operand operands[2] = {{0}};
    char result[MAX_LABELS + 1] = {0};
    if (count > 2 || !read_equation(mending, operands, result) ||
        !labels_fit(mending->node, operands, result))
        return pf_mend_refuse(mending,
                              "only one or two operands of known rank can be multiplied out, "
                              "with no diagonal and no broadcast in a sum");
    for (size_t i = 0; i < count; i++)
        drop_axes(patch, "ReduceSum", &operands[i],
                  pf_format(patch->arena, "%s%s", result, operands[1 - i].labels));
    operand y = count == 1 ? operands[0] : multiply(patch, &operands[0], &operands[1], result);
    return pf_mend_finish(mending, arrange(patch, &y, result));
}

const pf_mend pf_einsum_mend = {
    .op_types = "Einsum",
    .name = "einsum",
    .writes = "Transpose and MatMul",
    .write = write_einsum,
    .examples =
        "12 (float[2,N,4,5] a, float[N,6,5] b) => (float[2,N,4,6] y) "
        "{ y = Einsum <equation = \"bhwc,hkc->bhwk\"> (a, b) }\n"
        "12 (float[2,3,4,5] a, float[5,7,4,6] b) => (float[6,2,3] y) "
        "{ y = Einsum <equation = \"...ij, jxik -> k...\"> (a, b) }\n"
        "12 (float[3] a, float[4] b) => (float[4,3] y) "
        "{ y = Einsum <equation = \"j,i\"> (a, b) }\n"
        "12 (float[3,4,5] a) => (float[5,3] y) { y = Einsum <equation = \"ijk->ki\"> (a) }\n",
};

/* The labels of the first two terms that the rest of the equation still needs. */
static const char *labels_kept(const char *equation, const char *rest, pf_arena *arena)
{
    pf_text kept = {.arena = arena};
    if (memchr(equation, '.', (size_t)(rest - equation)))
        pf_text_add(&kept, "...");
    for (const char *label = equation; label < rest; label++)
        if (is_letter(*label) && strchr(equation, *label) == label && strchr(rest, *label))
            pf_text_add_bytes(&kept, label, 1);
    return pf_text_string(&kept);
}

static bool write_in_pairs(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    size_t count = mending->node->proto->n_input;
    const char *equation = pf_read_string(mending->node, "equation", patch->scratch);
    const char *y = pf_mend_input(mending, 0);
    if (count < 3 || count > PF_MAX_RANK || !strstr(equation, "->"))
        return false;
    for (size_t i = 1; i < count; i++) {
        const char *second = strchr(equation, ','), *rest = second ? strchr(second + 1, ',') : NULL;
        if (!second || !rest != (i + 1 == count))
            return pf_mend_refuse(mending, "its equation has another number of operands");
        const char *own = equation;
        if (rest) {
            const char *kept = labels_kept(equation, rest, patch->scratch);
            own = pf_format(patch->scratch, "%.*s->%s", (int)(rest - equation), equation, kept);
            equation = pf_format(patch->scratch, "%s%s", kept, rest);
        }
        Onnx__NodeProto *pair = PF_PATCH_ADD(patch, "Einsum", "pair", y, pf_mend_input(mending, i));
        pf_attribute_set_string(patch->arena, pair, "equation", own);
        y = pair->output[0];
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_einsum_in_pairs_mend = {
    .op_types = "Einsum",
    .name = "einsum-in-pairs",
    .writes = "Einsums of two operands",
    .write = write_in_pairs,
    .examples = "12 (float[N,3] a, float[5,3,4] w, float[N,4] b) => (float[N,5] y) "
                "{ y = Einsum <equation = \"...i, oij, ...j -> ...o\"> (a, w, b) }\n",
};
