#include "table/array.h"

static double precision_of(int32_t element)
{
    if (element == PF_FLOAT16 || element == PF_BFLOAT16)
        return element == PF_FLOAT16 ? 0x1p-11 : 0x1p-8;
    return 0;
}

pf_array *pf_array_new(pf_arena *arena, int32_t element, size_t rank, const int64_t *dims)
{
    int64_t count = 1;
    for (size_t i = 0; i < rank; i++)
        if (dims[i] < 0 || dims[i] > PF_MAX_TABLE_CELLS || !pf_mul(count, dims[i], &count))
            return NULL;
    if (count > PF_MAX_TABLE_CELLS || rank > PF_MAX_RANK)
        return NULL;
    const pf_array flat = {.element = element,
                           .count = (size_t)count,
                           .cells = PF_NEW_ARRAY(arena, double, (size_t)count),
                           .precision = precision_of(element)};
    return pf_array_regroup(arena, &flat, rank, dims);
}

pf_array *pf_array_regroup(pf_arena *arena, const pf_array *array, size_t rank, const int64_t *dims)
{
    pf_array *regrouped = pf_copy(arena, array, 1, sizeof *array);
    regrouped->rank = rank;
    for (size_t i = 0; i < rank; i++)
        regrouped->dims[i] = dims[i];
    return regrouped;
}

size_t pf_array_span(const pf_array *array, size_t first, size_t end)
{
    size_t span = 1;
    for (size_t axis = first; axis < end; axis++)
        span *= (size_t)array->dims[axis];
    return span;
}

bool pf_array_repeats_along(const pf_array *array, size_t axis)
{
    size_t width = pf_array_span(array, axis + 1, array->rank), size = (size_t)array->dims[axis];
    for (size_t row = 0; row * width < array->count; row++)
        if (row % size > 0 && memcmp(array->cells + row * width, array->cells + (row - 1) * width,
                                     width * sizeof(double)) != 0)
            return false;
    return true;
}

bool pf_array_walk(const pf_array *source, int64_t start, const pf_walk *walks, pf_array *result)
{
    int64_t place[PF_MAX_RANK] = {0}, phase[PF_MAX_RANK] = {0}, cell = start;
    for (size_t i = 0; i < result->count; i++) {
        if (cell < 0 || (size_t)cell >= source->count)
            return false;
        result->cells[i] = source->cells[cell];
        for (size_t axis = result->rank; axis-- > 0;) {
            bool wraps = ++place[axis] == result->dims[axis];
            int64_t next = wraps || phase[axis] + 1 == walks[axis].period ? 0 : phase[axis] + 1;
            cell += (next - phase[axis]) * walks[axis].step;
            phase[axis] = next;
            if (!wraps)
                break;
            place[axis] = 0;
        }
    }
    return true;
}

static pf_walk walk_along(const pf_array *array, size_t axis)
{
    return (pf_walk){(int64_t)pf_array_span(array, axis + 1, array->rank), array->dims[axis]};
}

bool pf_array_repeat(const pf_array *source, pf_array *result)
{
    pf_walk walks[PF_MAX_RANK] = {0};
    for (size_t back = 1; back <= source->rank && back <= result->rank; back++)
        walks[result->rank - back] = walk_along(source, source->rank - back);
    return source->rank <= result->rank && pf_array_walk(source, 0, walks, result);
}

static pf_array *walked(pf_arena *arena, const pf_array *array, int64_t start, const pf_walk *walks,
                        const int64_t *dims)
{
    pf_array *result = pf_array_new(arena, array->element, array->rank, dims);
    if (!result || !pf_array_walk(array, start, walks, result))
        return NULL;
    result->precision = array->precision;
    result->computed = array->computed;
    return result;
}

pf_array *pf_array_cut(pf_arena *arena, const pf_array *array, size_t axis, int64_t start,
                       int64_t length)
{
    pf_walk walks[PF_MAX_RANK] = {0};
    int64_t dims[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < array->rank; i++) {
        walks[i] = walk_along(array, i);
        dims[i] = i == axis ? length : array->dims[i];
    }
    if (start == 0 && length == array->dims[axis])
        return pf_array_regroup(arena, array, array->rank, dims);
    return walked(arena, array, start * walks[axis].step, walks, dims);
}

pf_array *pf_array_transpose(pf_arena *arena, const pf_array *array, const size_t *order)
{
    pf_walk walks[PF_MAX_RANK] = {0};
    int64_t dims[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < array->rank; i++) {
        walks[i] = walk_along(array, order[i]);
        dims[i] = array->dims[order[i]];
    }
    return walked(arena, array, 0, walks, dims);
}
