#include <inttypes.h>

#include "shape/step.h"

pf_type *pf_out_shaped(pf_step *step, int32_t element, size_t rank, const pf_dim *dims)
{
    pf_type *type = pf_type_new(step->algebra, element, rank, dims);
    pf_out(step, 0, type);
    return type;
}

pf_type *pf_out_like(pf_step *step, const pf_type *type, int32_t element)
{
    pf_type *like = pf_type_like(step->algebra, type, element);
    pf_out(step, 0, like);
    return like;
}

void pf_out_unranked(pf_step *step, int32_t element)
{
    pf_out(step, 0, pf_type_unranked(step->algebra, element));
}

static pf_dim reconcile(pf_step *step, pf_dim left, pf_dim right, bool broadcast)
{
    const pf_observer *observer = step->observer;
    if (pf_dim_equal(left, right))
        return left;
    if (!left.term && !right.term) {
        step->conflict =
            pf_format(step->algebra->arena, "sizes %" PRId64 " and %" PRId64 " do not match",
                      left.offset, right.offset);
        return pf_unknown(step->algebra, 0);
    }
    step->node->scope->graph->sizes_in_doubt = true;
    if (observer && observer->equate)
        return observer->equate(observer->context, step, left, right, broadcast);
    if (!left.term || !right.term)
        return left.term ? right : left;
    return broadcast ? pf_unknown(step->algebra, 0) : left;
}

pf_dim pf_same(pf_step *step, pf_dim left, pf_dim right)
{
    return reconcile(step, left, right, false);
}

pf_dim pf_broadcast(pf_step *step, pf_dim left, pf_dim right)
{
    if (pf_dim_is(left, 1) || pf_dim_is(right, 1))
        return pf_dim_is(left, 1) ? right : left;
    return reconcile(step, left, right, true);
}

pf_type *pf_broadcast_types(pf_step *step, const pf_type *left, const pf_type *right,
                            int32_t element)
{
    if (!left->ranked || !right->ranked)
        return pf_type_unranked(step->algebra, element);
    pf_type *result =
        pf_type_like(step->algebra, left->rank >= right->rank ? left : right, element);
    for (size_t back = 1; back <= left->rank && back <= right->rank; back++)
        result->dims[result->rank - back] =
            pf_broadcast(step, left->dims[left->rank - back], right->dims[right->rank - back]);
    return result;
}

pf_list pf_step_list(const pf_step *step, const char *attribute, size_t slot)
{
    if (slot < PF_LIST_SLOTS && step->replaced[slot])
        return *step->replaced[slot];
    pf_list list = {.given = true};
    if (attribute && pf_attribute_find(step->proto, attribute)) {
        pf_ints ints = pf_attribute_ints(step->proto, attribute);
        list.counted = ints.count <= PF_COUNT(list.items);
        for (; list.counted && list.count < ints.count; list.count++)
            list.items[list.count] = pf_number(ints.items[list.count]);
        return list;
    }
    const pf_type *type = pf_in(step, slot);
    list.given = pf_has_input(step, slot);
    if (!pf_type_is_static(type) || type->rank > 1)
        return list;
    size_t count = type->rank == 0 ? 1 : (size_t)type->dims[0].offset;
    bool known = type->items && !pf_element_is_real(type->element);
    list.counted = count <= PF_COUNT(list.items);
    for (; list.counted && list.count < count; list.count++)
        list.items[list.count] =
            known ? type->items[list.count] : pf_unknown(step->algebra, PF_UNBOUNDED);
    return list;
}

bool pf_resolve_axis(int64_t axis, size_t rank, size_t *resolved)
{
    if (axis < -(int64_t)rank || axis >= (int64_t)rank)
        return false;
    *resolved = (size_t)(axis < 0 ? axis + (int64_t)rank : axis);
    return true;
}

bool pf_step_axis(const pf_step *step, int64_t fallback, size_t rank, size_t *axis)
{
    return pf_resolve_axis(pf_attribute_int(step->proto, "axis", fallback), rank, axis);
}

bool pf_resolve_axes(const pf_list *list, size_t count, size_t rank, size_t *axes)
{
    bool seen[PF_MAX_RANK] = {0};
    if (rank > PF_MAX_RANK || count > rank ||
        (list->given && (!list->counted || list->count != count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        pf_dim axis = list->given ? list->items[i] : pf_number((int64_t)i);
        if (axis.term || !pf_resolve_axis(axis.offset, rank, &axes[i]) || seen[axes[i]])
            return false;
        seen[axes[i]] = true;
    }
    return true;
}

pf_dim pf_as_size(pf_step *step, pf_dim item)
{
    bool arbitrary = pf_dim_is_opaque(item) && pf_dim_least(item) == PF_UNBOUNDED;
    return arbitrary ? pf_unknown(step->algebra, 0) : item;
}
