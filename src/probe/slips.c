#include "probe/slips.h"

#include "probe/learnt.h"

#define COARSEST_TOLERANCE 0.1
#define IF_REFUSED "; if the device did refuse them, put a file refused.txt into"

enum {
    SLIPPED_ONE_IN = 10, /* rarer answers in another layout are the device's own doing */
    SHORTEST_GAP = 8,
    MOST_HOLES = 2,
};

/* ---- Layouts ---- */

typedef enum layout {
    AS_ASKED,
    SQUEEZED,
    UNSQUEEZED,
    FLATTENED,
    CHANNELS_LAST,
    LAYOUT_COUNT
} layout;

static bool has_cells_of(const pf_array *got, const pf_array *wanted, pf_arena *arena)
{
    const pf_array *regrouped = pf_array_regroup(arena, got, wanted->rank, wanted->dims);
    return pf_judge_answer(regrouped, wanted, COARSEST_TOLERANCE) == PF_RIGHT;
}

static const pf_array *with_channels_last(const pf_array *array, pf_arena *arena)
{
    size_t order[PF_MAX_RANK] = {0};
    for (size_t i = 1; i < array->rank; i++)
        order[i] = i + 1 < array->rank ? i + 1 : 1;
    return pf_array_transpose(arena, array, order);
}

static size_t count_long_axes(const pf_array *array)
{
    size_t count = 0;
    for (size_t i = 0; i < array->rank; i++)
        count += array->dims[i] != 1;
    return count;
}

/* The layout in which the answer is right. AS_ASKED too if there is none. */
static layout layout_of(const pf_array *got, const pf_array *wanted, pf_arena *arena)
{
    if (got->count != wanted->count)
        return AS_ASKED;
    if (!has_cells_of(got, wanted, arena))
        return has_cells_of(got, with_channels_last(wanted, arena), arena) ? CHANNELS_LAST
                                                                           : AS_ASKED;
    if (got->rank == wanted->rank)
        return AS_ASKED;
    if (got->rank > wanted->rank)
        return UNSQUEEZED;
    return count_long_axes(got) == count_long_axes(wanted) ? SQUEEZED : FLATTENED;
}

static const char *spell_shape(const pf_array *array, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    pf_text_add_ints(&text, array->dims, array->rank, ", ");
    return pf_text_string(&text);
}

static bool check_layout(const pf_cases *cases, const char *kit, pf_arena *arena, pf_error *error)
{
    static const char *const causes[] = {
        [SQUEEZED] = "squeezed; keep the axes of size 1",
        [UNSQUEEZED] = "with extra axes; save each output by itself, in the model's shape",
        [FLATTENED] = "flattened; reshape each to the shape that the device gives it",
        [CHANNELS_LAST] = "with the channels last; move them to axis 1"};
    size_t answered = 0, counts[LAYOUT_COUNT] = {0};
    const pf_case *first[LAYOUT_COUNT] = {0};
    for (const pf_case *own = cases->items; own < cases->items + cases->count; own++) {
        if (own->answers.count == 0)
            continue;
        layout found = layout_of(own->answers.items[0], own->expected.items[0], arena);
        first[found] = first[found] ? first[found] : own;
        counts[found]++;
        answered++;
    }
    layout most = SQUEEZED;
    for (layout other = most; other < LAYOUT_COUNT; other++)
        most = counts[other] > counts[most] ? other : most;
    const pf_case *example = first[most];
    if (!example || counts[most] * SLIPPED_ONE_IN < answered)
        return true;
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "%s/%s/output_0.npy: it has shape (%s), and the model gives (%s). %zu of the "
                   "%zu answers were saved %s",
                   kit, example->name, spell_shape(example->answers.items[0], arena),
                   spell_shape(example->expected.items[0], arena), counts[most], answered,
                   causes[most]);
}

/* ---- Cases that were never run ---- */

static bool was_run(const pf_case *own)
{
    return own->answers.count > 0 || own->is_marked_refused;
}

/* The kit starts with one model under each opset, and then under each IR version. */
static size_t end_of_series(const pf_cases *cases, size_t start, const char *prefix)
{
    while (start < cases->count && pf_starts_with(cases->items[start].recipe.name, prefix))
        start++;
    return start;
}

/* A device loads a range of versions, so these lack no answer between two that have one. */
static size_t count_holes(const pf_cases *cases, size_t start, size_t end)
{
    size_t holes = 0, gap = 0;
    while (start < end && !was_run(&cases->items[start]))
        start++;
    for (size_t i = start; i < end; i++) {
        holes += was_run(&cases->items[i]) ? gap : 0;
        gap = was_run(&cases->items[i]) ? 0 : gap + 1;
    }
    return holes;
}

/* A strict device refuses many cases in a row, but then it does so inside the kit too. */
static bool stands_out(size_t gap, size_t longest_inside)
{
    return gap >= SHORTEST_GAP && 2 * gap > 3 * longest_inside;
}

static bool check_ends(const pf_cases *cases, size_t start, const char *kit, pf_error *error)
{
    size_t leading = 0, longest = 0, gap = 0;
    for (size_t i = start; i < cases->count; i++) {
        if (!was_run(&cases->items[i])) {
            gap++;
            continue;
        }
        if (i == start + gap)
            leading = gap;
        else if (gap > longest)
            longest = gap;
        gap = 0;
    }
    bool stopped = stands_out(gap, longest);
    if (!stopped && !stands_out(leading, longest))
        return true;
    size_t first = stopped ? cases->count - gap : start, count = stopped ? gap : leading;
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "%s: the kit was run or copied only partway: none of the %zu cases from %s to "
                   "%s has an answer. Run those too" IF_REFUSED " %s",
                   kit, count, cases->items[first].name, cases->items[first + count - 1].name,
                   cases->items[stopped ? cases->count - 1 : start].name);
}

static bool check_coverage(const pf_cases *cases, const char *kit, pf_error *error)
{
    size_t opsets = end_of_series(cases, 0, "opset-");
    size_t versions = end_of_series(cases, opsets, "ir-version-");
    size_t holes = count_holes(cases, 0, opsets) + count_holes(cases, opsets, versions);
    if (holes <= MOST_HOLES)
        return check_ends(cases, versions, kit, error);
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "%s: the kit was run or copied only partway: %zu of the opset-* and "
                   "ir-version-* cases have no answer, though older and newer ones do. Run all "
                   "cases that lack one" IF_REFUSED " each of those",
                   kit, holes);
}

bool pf_rule_out_slips(const pf_cases *cases, const char *kit, pf_arena *arena, pf_error *error)
{
    return check_layout(cases, kit, arena, error) && check_coverage(cases, kit, error);
}
