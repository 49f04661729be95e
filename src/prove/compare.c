#include "prove/compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define EXACT 0x1p-40 /* the error that the evaluator's own doubles may add up to */
#define LARGEST_EXACT_INTEGER 0x1p53

enum {
    MAX_TILES = 1 << 20
};

static bool compare_shape(pf_comparison *comparison, const pf_operation *output)
{
    pf_evaluator *evaluator = comparison->evaluator;
    const pf_definition *definition = &comparison->definition;
    int64_t given[PF_BOX_DIMS], defined[PF_BOX_DIMS];
    for (size_t i = 0; i < output->rank; i++)
        given[i] = output->dims[i].size;
    for (size_t i = 0; i < definition->rank; i++)
        defined[i] = pf_defined_count(&definition->dims[i], evaluator->input->dims[i].size);
    if (output->rank == definition->rank &&
        memcmp(given, defined, output->rank * sizeof *given) == 0)
        return true;
    pf_text text = {.arena = evaluator->arena};
    pf_text_add_ints(&text, given, output->rank, "x");
    pf_text_add(&text, ", where PyTorch's is ");
    pf_text_add_ints(&text, defined, definition->rank, "x");
    return pf_refute(evaluator, NULL, "the output is %s", pf_text_string(&text));
}

bool pf_compare_shapes(pf_comparison *comparison)
{
    return pf_evaluator_shape(comparison->evaluator) &&
           compare_shape(comparison, comparison->values) &&
           (!comparison->indices || compare_shape(comparison, comparison->indices));
}

/* One output cell under comparison. */
typedef struct probe {
    pf_comparison *comparison;
    pf_evaluator *evaluator;
    const pf_tally *tally;
    size_t rank;
    const pf_box *cell;
    pf_defined_cell defined;
    double weight; /* that each cell of the window should have */
} probe;

static const char *name(const probe *at, const pf_box *cell)
{
    return pf_box_name(cell, at->rank, at->evaluator->arena);
}

/* An average's weights read best as fractions. */
static const char *weight_name(const probe *at, double weight)
{
    double inverse = 1 / weight;
    if (inverse > 1.5 && isfinite(inverse) && fabs(inverse - round(inverse)) < inverse * 0x1p-22)
        return pf_format(at->evaluator->arena, "1/%.0f", inverse);
    return pf_format(at->evaluator->arena, "%.9g", weight);
}

static bool near(const probe *at, double weight, double expected)
{
    return fabs(weight - expected) <= fabs(expected) * (at->tally->slack + EXACT);
}

static bool wrong_weight(const probe *at, const pf_box *input, double weight, double expected)
{
    const char *cell = name(at, at->cell), *read = name(at, input);
    if (expected == 0)
        return pf_refute(at->evaluator, NULL,
                         "output cell %s reads input cell %s, which is not in PyTorch's window",
                         cell, read);
    if (weight == 0)
        return pf_refute(at->evaluator, NULL,
                         "output cell %s leaves out input cell %s, which is in PyTorch's window",
                         cell, read);
    return pf_refute(at->evaluator, NULL,
                     "output cell %s weighs input cell %s by %s, where PyTorch has %s", cell, read,
                     weight_name(at, weight), weight_name(at, expected));
}

static bool check_inside(const probe *at, const pf_summand *term)
{
    pf_box stray = term->box;
    for (size_t i = 0; i < at->rank; i++) {
        pf_range read = term->box.along[i], window = at->defined.window.along[i];
        if (pf_range_within(read, window))
            continue;
        if (pf_range_has(window, read.first))
            stray.along[i].first = pf_range_has(window, pf_range_last(read)) ? pf_range_at(read, 1)
                                                                             : pf_range_last(read);
        return wrong_weight(at, &stray, term->weight, 0);
    }
    return true;
}

static bool check_term(const probe *at, const pf_summand *term)
{
    if (term->offset != 0)
        return pf_refute(at->evaluator, NULL, "output cell %s adds %g to input cell %s",
                         name(at, at->cell), term->offset, name(at, &term->box));
    return check_inside(at, term) && (at->tally->kind != PF_MAX || near(at, term->weight, 1) ||
                                      wrong_weight(at, &term->box, term->weight, 1));
}

/* The window, cut along each dimension wherever a term starts or ends. All cells of one tile then
 * have the same weight. */
typedef struct tiling {
    PF_VECTOR(int64_t) cuts[PF_BOX_DIMS];
    size_t tiles;
} tiling;

static int by_value(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool cut_dim(const probe *at, size_t dim, tiling *grid)
{
    pf_arena *scratch = at->comparison->scratch;
    pf_range window = at->defined.window.along[dim];
    __typeof__(grid->cuts[0]) *cuts = &grid->cuts[dim];
    PF_PUSH(scratch, cuts, window.first);
    for (size_t i = 0; window.count > 1 && i < at->tally->terms.count; i++) {
        pf_range read = at->tally->terms.items[i].box.along[dim];
        int64_t pieces = read.step == window.step ? 1 : read.count;
        if (!pf_spend(at->evaluator, 8 * pieces))
            return false;
        for (int64_t piece = 0; piece < pieces; piece++) {
            int64_t end =
                (pieces > 1 ? pf_range_at(read, piece) : pf_range_last(read)) + window.step;
            PF_PUSH(scratch, cuts, pf_range_at(read, piece));
            if (end <= pf_range_last(window))
                PF_PUSH(scratch, cuts, end);
        }
    }
    qsort(cuts->items, cuts->count, sizeof(int64_t), by_value);
    size_t kept = 1;
    for (size_t i = 1; i < cuts->count; i++)
        if (cuts->items[i] != cuts->items[kept - 1])
            cuts->items[kept++] = cuts->items[i];
    cuts->count = kept;
    grid->tiles *= kept;
    return grid->tiles <= MAX_TILES ||
           pf_give_up(at->evaluator, NULL, "a window is made of too many pieces");
}

static bool add_to_tiles(const probe *at, const tiling *grid, const pf_summand *term, size_t dim,
                         size_t outer, double *weights)
{
    if (dim == at->rank) {
        weights[outer] = at->tally->kind == PF_MAX ? 1 : weights[outer] + term->weight;
        return pf_spend(at->evaluator, 1);
    }
    const int64_t *cuts = grid->cuts[dim].items;
    size_t count = grid->cuts[dim].count;
    pf_range read = term->box.along[dim];
    const int64_t *start = bsearch(&read.first, cuts, count, sizeof *cuts, by_value);
    for (size_t i = (size_t)(start - cuts); i < count && cuts[i] <= pf_range_last(read); i++)
        if (pf_range_has(read, cuts[i]) &&
            !add_to_tiles(at, grid, term, dim + 1, outer * count + i, weights))
            return false;
    return true;
}

static bool check_tiles(const probe *at)
{
    pf_arena_reset(at->comparison->scratch);
    tiling grid = {.tiles = 1};
    for (size_t i = 0; i < at->rank; i++)
        if (!cut_dim(at, i, &grid))
            return false;
    double *weights = PF_NEW_ARRAY(at->comparison->scratch, double, grid.tiles);
    for (size_t i = 0; i < at->tally->terms.count; i++)
        if (!add_to_tiles(at, &grid, &at->tally->terms.items[i], 0, 0, weights))
            return false;
    for (size_t tile = 0; tile < grid.tiles; tile++) {
        if (near(at, weights[tile], at->weight))
            continue;
        pf_box corner;
        for (size_t i = at->rank, rest = tile; i-- > 0; rest /= grid.cuts[i].count)
            corner.along[i] = pf_range_one(grid.cuts[i].items[rest % grid.cuts[i].count]);
        return wrong_weight(at, &corner, weights[tile], at->weight);
    }
    return true;
}

static bool check_constant(const probe *at, bool empty)
{
    const pf_tally *tally = at->tally;
    if (tally->kind != PF_MAX)
        return fabs(tally->constant) <= tally->magnitude * (tally->slack + EXACT) ||
               pf_refute(at->evaluator, NULL, "output cell %s has the constant %g in its sum",
                         name(at, at->cell), tally->constant);
    double bound = empty ? at->comparison->nothing : at->evaluator->lowest;
    return tally->constant <= bound || near(at, tally->constant, bound) ||
           pf_refute(at->evaluator, NULL, "output cell %s is at least %g, whatever the input is",
                     name(at, at->cell), tally->constant);
}

static bool check_values(const probe *at, bool empty)
{
    const pf_summand *terms = at->tally->terms.items;
    size_t count = at->tally->terms.count;
    for (size_t i = 0; count > 1 && i < count; i++)
        if (terms[i].weight * at->weight < 0)
            return pf_give_up(at->evaluator, NULL, "the nodes subtract cells from one another");
    for (size_t i = 0; i < count; i++)
        if (!check_term(at, &terms[i]))
            return false;
    if (!check_constant(at, empty))
        return false;
    bool whole = count == 1 && near(at, terms[0].weight, at->weight) &&
                 pf_box_within(&at->defined.window, &terms[0].box, at->rank);
    return empty || whole || check_tiles(at);
}

static bool check_index(const probe *at, const pf_box *winner)
{
    double index;
    at->evaluator->example.serial++;
    if (!pf_number(at->evaluator, at->comparison->indices, at->cell, &index))
        return false;
    double defined = pf_defined_index(&at->comparison->definition, at->evaluator->input, winner);
    if (defined >= LARGEST_EXACT_INTEGER)
        return pf_give_up(at->evaluator, NULL, "the indices are too large to follow");
    return index == defined ||
           pf_refute(at->evaluator, NULL,
                     "where input cell %s is the first largest, output cell %s has the index %.0f, "
                     "and PyTorch's is %.0f",
                     name(at, winner), name(at, at->cell), index, defined);
}

/* A corner of the window: at its far end along the dimensions in `far`. */
static pf_box corner_of(const probe *at, pf_dim_set far)
{
    pf_box corner = at->defined.window;
    for (size_t i = 0; i < at->rank; i++)
        corner.along[i] =
            pf_range_one(far & 1U << i ? pf_range_last(corner.along[i]) : corner.along[i].first);
    return corner;
}

/* Among equal cells the first must win, and each far corner must get its own number. */
static bool check_indices(const probe *at)
{
    pf_example *example = &at->evaluator->example;
    example->window = at->defined.window;
    example->hot_count = 0;
    pf_box first = corner_of(at, 0);
    if (!check_index(at, &first))
        return false;
    example->hot_count = 2;
    example->hot_cells[1] = corner_of(at, ~0U);
    for (size_t i = 1; i < at->rank; i++) {
        /* In row-major order each of these comes before the one that was tried last. */
        example->hot_cells[0] = corner_of(at, i == 1 ? ~0U : 1U << i);
        bool moved = at->defined.window.along[i].count > 1;
        if ((i == 1 || moved) && !check_index(at, &example->hot_cells[0]))
            return false;
        if (moved)
            example->hot_cells[1] = example->hot_cells[0];
    }
    return true;
}

/* Whether the window is empty since a dynamic axis is so short that it fits between two taps. */
static bool straddles_dynamic_axis(const probe *at)
{
    for (size_t i = 0; i < at->rank; i++)
        if (at->evaluator->dynamic & 1U << i && at->defined.window.along[i].count == 0 &&
            at->evaluator->input->dims[i].size < at->comparison->definition.dims[i].axis.dilation)
            return true;
    return false;
}

bool pf_compare_cell(pf_comparison *comparison, const pf_box *cell)
{
    pf_evaluator *evaluator = comparison->evaluator;
    const pf_definition *definition = &comparison->definition;
    probe at = {comparison,
                evaluator,
                &comparison->tally,
                definition->rank,
                cell,
                pf_defined_cell_at(definition, evaluator->input, cell),
                0};
    bool empty = pf_box_cells(&at.defined.window, at.rank) == 0;
    /* An average of no cells is undefined. */
    if (at.defined.divisor == 0 || (empty && straddles_dynamic_axis(&at)))
        return pf_spend(evaluator, 1);
    at.weight = 1 / at.defined.divisor;

    pf_tally fresh = pf_tally_start(definition->intent->kind, definition->intent->p, false);
    fresh.terms = comparison->tally.terms;
    fresh.terms.count = 0;
    comparison->tally = fresh;
    pf_demand request = {.box = *cell, .weight = 1, .repeat = 1};
    if (!pf_collect(evaluator, comparison->values, &request, &comparison->tally) ||
        !check_values(&at, empty))
        return false;
    bool met_constant = evaluator->met_constant;
    bool same = empty || !comparison->indices || check_indices(&at);
    evaluator->met_constant = met_constant;
    return same;
}
