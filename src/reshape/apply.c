/* Writes a repair: a number as a constant, any other size as arithmetic on the input's shape. */
#include <math.h>

#include "op/build.h"
#include "reshape/plan.h"
#include "table/table.h"

enum {
    MAX_SCALED_SIZE = 1 << 16,
};

typedef struct writer {
    pf_plan *plan;
    pf_patch *patch;
    pf_scope *scope;
    pf_map *written; /* from a size_key to the name of a list that holds just that size */
    pf_map fresh;    /* the same, for the nodes of this patch */
    bool failed;
} writer;

typedef struct size_key {
    const pf_scope *scope;
    pf_dim size;
} size_key;

static const char *write_size(writer *out, pf_dim size);

static const char *binary(writer *out, const char *op_type, const char *left, const char *right)
{
    out->failed = out->failed || !pf_can_build(out->patch, op_type, PF_UNDEFINED);
    return PF_BUILD(out->patch, op_type, op_type, left, right);
}

static const char *write_symbol(writer *out, const pf_term *term)
{
    const pf_quantity *quantity = pf_quantity_of(out->plan, term);
    if (!quantity || !quantity->value ||
        pf_scope_find(out->scope, quantity->value->name) != quantity->value) {
        out->failed = true;
        return "";
    }
    const char *shape = PF_BUILD(out->patch, "Shape", "Shape", quantity->value->name);
    return binary(out, "Gather", shape, write_size(out, pf_number((int64_t)quantity->axis)));
}

/* Div rounds towards zero, so what may be negative first loses its remainder. */
static const char *write_quotient(writer *out, const pf_term *term)
{
    const char *dividend = write_size(out, term->operands[0]);
    const char *divisor = write_size(out, term->operands[1]);
    if (pf_dim_least(term->operands[0]) < 0)
        dividend = binary(out, "Sub", dividend, binary(out, "Mod", dividend, divisor));
    return binary(out, "Div", dividend, divisor);
}

static const char *write_term(writer *out, const pf_term *term)
{
    if (term->kind == PF_TERM_SYMBOL)
        return write_symbol(out, term);
    if (term->kind == PF_TERM_QUOTIENT)
        return write_quotient(out, term);
    const char *result = write_size(out, term->operands[0]);
    for (size_t i = 1; i < term->count; i++) {
        const char *next = write_size(out, term->operands[i]);
        if (term->kind == PF_TERM_SUM || term->kind == PF_TERM_PRODUCT) {
            result = binary(out, term->kind == PF_TERM_SUM ? "Add" : "Mul", result, next);
            continue;
        }
        /* Min and Max take integers only from opset 12. */
        const char *wins =
            binary(out, term->kind == PF_TERM_MIN ? "Less" : "Greater", result, next);
        result = PF_BUILD(out->patch, "Where", "Where", wins, result, next);
        out->failed = out->failed || !pf_can_build(out->patch, "Where", PF_UNDEFINED);
    }
    return result;
}

static const char *write_new_size(writer *out, pf_dim size)
{
    if (!size.term)
        return pf_patch_ints(out->patch, "number", &size.offset, 1);
    if (size.offset == 0 && size.scale == 1)
        return write_term(out, size.term);
    bool adds = size.offset != 0;
    const char *rest = write_size(out, (pf_dim){size.term, adds ? size.scale : 1, 0});
    const char *number = write_size(out, pf_number(adds ? size.offset : size.scale));
    return binary(out, adds ? "Add" : "Mul", rest, number);
}

static const char *write_size(writer *out, pf_dim size)
{
    const size_key key = {out->scope, size};
    const char *name = pf_map_get_bytes(&out->fresh, &key, sizeof key);
    if (name)
        return name;
    name = pf_map_get_bytes(out->written, &key, sizeof key);
    const pf_value *earlier = name ? pf_scope_find(out->scope, name) : NULL;
    if (earlier && !earlier->removed)
        return name;
    name = write_new_size(out, size);
    pf_arena *arena = out->plan->algebra.arena;
    const size_key *kept = pf_copy(arena, &key, 1, sizeof key);
    *pf_map_slot_bytes(arena, &out->fresh, kept, sizeof key) = (void *)name;
    *pf_map_slot_bytes(arena, out->written, kept, sizeof key) = (void *)name;
    return name;
}

static const char *cast(writer *out, const char *name, int32_t element)
{
    return element == PF_INT64 ? name : pf_build_cast(out->patch, "Cast", name, element);
}

static bool read_numbers(const pf_list *list, int64_t *numbers)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i].term)
            return false;
        numbers[i] = list->items[i].offset;
    }
    return true;
}

/* An item that was computed and stays is read from the old list, as it may have no expression. */
static const char *write_item(writer *out, const pf_edit *edit, const char *old, size_t index)
{
    pf_dim item = edit->now.items[index];
    if (!item.term || !old || !pf_dim_equal(item, edit->was.items[index]))
        return cast(out, write_size(out, item), edit->element);
    return binary(out, "Gather", old, write_size(out, pf_number((int64_t)index)));
}

static const char *write_list(writer *out, const pf_edit *edit, const char *old)
{
    int64_t numbers[PF_MAX_LIST], count = (int64_t)edit->now.count;
    if (read_numbers(&edit->now, numbers))
        return pf_patch_tensor(
            out->patch, edit->role,
            pf_tensor_of_ints(out->patch->arena, edit->element, (pf_ints){&count, 1}, numbers));
    const char *items[PF_MAX_LIST];
    for (size_t i = 0; i < edit->now.count; i++)
        items[i] = write_item(out, edit, old, i);
    if (count == 1)
        return items[0];
    Onnx__NodeProto *list = pf_patch_add(out->patch, "Concat", edit->role, items, edit->now.count);
    return pf_with_int(out->patch, list, "axis", 0);
}

/* Of a `rank`, with its sizes in `scaled`. */
static const char *write_shaped_list(writer *out, const pf_edit *edit)
{
    int64_t dims[PF_MAX_RANK];
    for (size_t i = 0; i < edit->rank; i++)
        dims[i] = edit->scaled[i].offset;
    const char *list = write_list(out, edit, NULL);
    return pf_build_reshape(out->patch, edit->role, list, (pf_ints){dims, edit->rank});
}

static const char *write_number(writer *out, const pf_edit *edit)
{
    pf_dim number = edit->now.items[0];
    bool reciprocal = edit->kind == PF_EDIT_RECIPROCAL;
    int64_t ones[PF_MAX_RANK];
    for (size_t i = 0; i < edit->rank; i++)
        ones[i] = 1;
    if (!number.term) {
        double value = reciprocal ? 1 / (double)number.offset : (double)number.offset;
        return pf_patch_tensor(out->patch, edit->role,
                               pf_tensor_of_reals(out->patch->arena, edit->element,
                                                  (pf_ints){ones, edit->rank}, &value));
    }
    const char *zero = pf_patch_tensor(
        out->patch, "first",
        pf_tensor_of_ints(out->patch->arena, PF_INT64, (pf_ints){ones, edit->rank}, &(int64_t){0}));
    const char *name =
        cast(out, binary(out, "Gather", write_size(out, number), zero), edit->element);
    return reciprocal
               ? binary(out, "Div", pf_patch_scalar(out->patch, "one", edit->element, 1), name)
               : name;
}

/* Runtimes round size times scale down, so that product must not fall short. A scale that was
 * raised for this must still pick the same nearest cells. 0 if there is no such scale. */
static float exact_scale(int64_t from, int64_t to, bool nearest)
{
    if (from < 1 || to < 1 || to > MAX_SCALED_SIZE)
        return 0;
    float scale = (float)to / (float)from;
    if ((double)scale * (double)from >= (double)to)
        return scale;
    scale = nextafterf(scale, INFINITY);
    for (int64_t cell = 0; nearest && cell < to; cell++)
        if ((int64_t)((float)cell / scale) != cell * from / to)
            return 0;
    return scale;
}

static const char *write_scales(writer *out, const pf_edit *edit)
{
    bool nearest = pf_attribute_is(out->patch->position->proto, "mode", "nearest", "nearest");
    double scales[PF_MAX_RANK];
    int64_t count = (int64_t)edit->now.count;
    for (size_t i = 0; i < edit->now.count; i++) {
        pf_dim from = edit->scaled[i], to = edit->now.items[i];
        bool known = !from.term && !to.term && from.offset <= MAX_SCALED_SIZE;
        scales[i] = pf_dim_equal(from, to) ? 1
                    : known                ? exact_scale(from.offset, to.offset, nearest)
                                           : 0;
        out->failed = out->failed || scales[i] == 0;
    }
    return pf_patch_tensor(
        out->patch, "scales",
        pf_tensor_of_reals(out->patch->arena, PF_FLOAT, (pf_ints){&count, 1}, scales));
}

static const char *write_sizes(void *context, const pf_list *sizes)
{
    return write_list(context, &(pf_edit){.role = "sizes", .element = PF_INT64, .now = *sizes},
                      NULL);
}

/* All uses of a table in one scope share the new one. */
static const char *write_table(writer *out, const pf_table *table)
{
    pf_arena *arena = out->plan->algebra.arena;
    const void *key[] = {out->scope, table};
    const char *name = pf_map_get_bytes(out->written, key, sizeof key);
    const pf_value *earlier = name ? pf_scope_find(out->scope, name) : NULL;
    if (earlier && !earlier->removed)
        return name;
    pf_maker maker = {.patch = out->patch,
                      .algebra = &out->plan->algebra,
                      .scratch = pf_arena_child(arena),
                      .write_sizes = write_sizes,
                      .context = out};
    name = pf_table_make(table, &maker);
    out->failed = out->failed || maker.failed;
    pf_arena_free(maker.scratch);
    *pf_map_slot_bytes(arena, out->written, pf_copy(arena, key, 1, sizeof key), sizeof key) =
        (void *)name;
    return name;
}

static const char *write_operand(writer *out, const pf_edit *edit, const char *old)
{
    switch (edit->kind) {
    case PF_EDIT_LIST:
        return edit->rank > 0 ? write_shaped_list(out, edit) : write_list(out, edit, old);
    case PF_EDIT_EXPAND:
        old = edit->seed ? pf_patch_tensor(out->patch, "seed", edit->seed) : old;
        return binary(out, "Expand", old, write_list(out, edit, NULL));
    case PF_EDIT_SCALES:
        return write_scales(out, edit);
    case PF_EDIT_TABLE:
        return write_table(out, edit->table);
    default:
        return write_number(out, edit);
    }
}

/* Of all lists in attributes, only a convolution's SAME padding has a dynamic spelling. */
static void edit_attribute(writer *out, const pf_edit *edit, Onnx__NodeProto *node)
{
    pf_arena *arena = out->patch->arena;
    int64_t numbers[PF_MAX_LIST];
    if (read_numbers(&edit->now, numbers)) {
        pf_attribute_set_ints(arena, node, edit->role, numbers, edit->now.count);
        return;
    }
    pf_ints dilations = pf_attribute_ints(node, "dilations");
    for (size_t i = 0; i < dilations.count; i++)
        out->failed = out->failed || dilations.items[i] != 1;
    out->failed = out->failed || !strstr(node->op_type, "Conv");
    pf_attribute_remove(arena, node, edit->role);
    pf_attribute_set_string(arena, node, "auto_pad", "SAME_UPPER");
}

/* Whether a Reshape's new target copies a size by a 0. */
static bool gains_zero(const pf_edit *edit)
{
    for (size_t i = 0; i < edit->now.count; i++)
        if (pf_dim_is(edit->now.items[i], 0) && !pf_dim_is(edit->was.items[i], 0))
            return true;
    return false;
}

static void make_edit(writer *out, const pf_edit *edit, Onnx__NodeProto *node)
{
    const char *old =
        edit->slot < node->n_input && *node->input[edit->slot] ? node->input[edit->slot] : NULL;
    if (edit->kind == PF_EDIT_LIST && pf_attribute_find(node, edit->role)) {
        edit_attribute(out, edit, node);
        return;
    }
    pf_patch_set_input(out->patch, node, edit->slot, write_operand(out, edit, old));
    if (pf_equal(node->op_type, "Gather") && pf_equal(edit->role, "shape")) {
        node->op_type = "Reshape";
        node->n_attribute = 0;
    }
    if (pf_equal(node->op_type, "Reshape") && gains_zero(edit))
        pf_attribute_remove(out->patch->arena, node, "allowzero");
    if (pf_equal(node->op_type, "Resize") && out->scope->opset >= 13)
        pf_patch_set_input(out->patch, node, 2, NULL);
}

bool pf_repair_write(pf_plan *plan, const pf_repair *repair, pf_map *written, pf_patch *patch)
{
    pf_node *node = repair->node;
    *patch = pf_patch_start(node, node->scope->graph->model->arena);
    writer out = {.plan = plan, .patch = patch, .scope = node->scope, .written = written};
    const pf_edit *first = repair->edits.items[0];
    if (first->kind == PF_EDIT_TABLE && first->slot == SIZE_MAX) {
        /* The table is an output, by the name in `role`. It comes out of turn, so what it adds is
         * not to be shared. */
        out.written = PF_NEW(plan->algebra.arena, pf_map);
        const char *table = write_table(&out, first->table);
        pf_patch_set_output(patch, PF_PATCH_ADD(patch, "Identity", "output", table), 0,
                            first->role);
        return !out.failed;
    }
    /* The copy goes in last, after the nodes that compute its new inputs. */
    Onnx__NodeProto *copy = pf_patch_copy(patch, node->proto);
    patch->nodes.count = 0;
    for (size_t i = 0; i < repair->edits.count; i++)
        make_edit(&out, repair->edits.items[i], copy);
    PF_PUSH(patch->arena, &patch->nodes, copy);
    return !out.failed;
}
