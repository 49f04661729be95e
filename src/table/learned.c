/* Learned positions follow no rule. They are resampled as torch.nn.functional.interpolate does with
 * align_corners=False, by a matrix of weights for each side. Runtimes agree on MatMul, as they do
 * not on a cubic Resize. Levels that do not vary, such as class and register tokens, stay. */
#include "table/rules.h"

enum {
    SIDES = 2,
    REACH = 2, /* of a cubic kernel, in cells */
};

typedef struct method {
    const char *words;
    double cubic; /* the parameter of Keys's kernel, or 0 for a linear one */
    bool antialias;
} method;

static const method methods[] = {
    [POOLFIX_RESAMPLE_BICUBIC] = {"bicubic", -0.75, false},
    [POOLFIX_RESAMPLE_ANTIALIAS] = {"antialiased bicubic", -0.5, true},
    [POOLFIX_RESAMPLE_BILINEAR] = {"bilinear", 0, false},
};

static const method *method_of(const pf_table *table)
{
    return &methods[pf_asks_to_resample(table) ? table->resampling : POOLFIX_RESAMPLE_BICUBIC];
}

static pf_made *with(pf_maker *maker, const char *op_type, pf_made *operand, double number)
{
    return pf_make_binary(maker, op_type, operand, pf_make_real(maker, number));
}

/* The cubic one is a polynomial within one cell, and another that falls to zero at two. */
static pf_made *make_kernel(pf_maker *maker, pf_made *distance, double a)
{
    pf_made *d = with(maker, "Min", distance, a == 0 ? 1 : REACH);
    if (a == 0)
        return pf_make_binary(maker, "Sub", pf_make_real(maker, 1), d);
    const double pieces[2][4] = {{a + 2, -(a + 3), 0, 1}, {a, -5 * a, 8 * a, -4 * a}};
    pf_made *values[2];
    for (size_t i = 0; i < 2; i++) {
        values[i] = pf_make_real(maker, pieces[i][0]);
        for (size_t k = 1; k < 4; k++)
            values[i] =
                with(maker, "Add", pf_make_binary(maker, "Mul", d, values[i]), pieces[i][k]);
    }
    return pf_make_choice(maker, with(maker, "Less", d, 1), values[0], values[1]);
}

/* The centres of `count` cells from the cell `first` on, in a row or a column. */
static pf_made *make_centres(pf_maker *maker, pf_dim count, double first, const pf_list *shape)
{
    pf_made *places = pf_make_cast(maker, pf_make_range(maker, count), PF_FLOAT);
    return pf_make_reshape(maker, with(maker, "Add", places, first + 0.5), shape);
}

/* Gives the weights of the cells beyond either end to the cell at that end. */
static pf_made *fold_margins(pf_maker *maker, pf_made *weights, int64_t count)
{
    int64_t rows = count + 2 * (int64_t)REACH;
    pf_array *folding = pf_array_new(maker->scratch, PF_FLOAT, 2, (int64_t[]){rows, count});
    maker->failed = maker->failed || !folding;
    for (int64_t row = 0; folding && row < rows; row++)
        folding->cells[row * count + pf_max(0, pf_min(row - REACH, count - 1))] = 1;
    return folding ? pf_make_product(maker, weights, pf_make_known(maker, folding)) : weights;
}

static pf_made *normalise_rows(pf_maker *maker, pf_made *weights, int64_t count)
{
    pf_made *ones =
        pf_make_expand(maker, pf_make_real(maker, 1), PF_SHAPE(pf_number(count), pf_number(1)));
    return pf_make_binary(maker, "Div", weights, pf_make_product(maker, weights, ones));
}

/* A row for each new place, and a column for each traced one. */
static pf_made *make_weights(pf_maker *maker, const pf_index *index, const method *way)
{
    const pf_dim one = pf_number(1);
    int64_t margin = way->antialias ? 0 : REACH;
    pf_dim sources = pf_number(index->traced + 2 * margin);
    pf_made *scale = pf_make_binary(maker, "Div", pf_make_real(maker, (double)index->traced),
                                    pf_make_size(maker, index->size, PF_FLOAT));
    pf_made *to = make_centres(maker, index->size, 0, PF_SHAPE(index->size, one));
    pf_made *from = make_centres(maker, sources, (double)-margin, PF_SHAPE(one, sources));
    to = pf_make_binary(maker, "Mul", to, scale);
    pf_made *distance = pf_make_unary(maker, "Abs", pf_make_binary(maker, "Sub", to, from));
    if (!way->antialias)
        return fold_margins(maker, make_kernel(maker, distance, way->cubic), index->traced);
    distance = pf_make_binary(maker, "Div", distance, with(maker, "Max", scale, 1));
    return normalise_rows(maker, make_kernel(maker, distance, way->cubic), index->traced);
}

static pf_made *make_level(pf_maker *maker, const pf_table *table, const pf_level *level)
{
    pf_made *cells = pf_make_cast(maker, pf_make_known(maker, level->cells), PF_FLOAT);
    pf_list shape = cells->shape;
    for (size_t i = 0; i < level->rank; i++) {
        const pf_index *index = &level->indices[i];
        if (!index->varies || pf_dim_is(index->size, index->traced))
            continue;
        pf_dim before = pf_dim_product(maker->algebra, shape.items, i);
        pf_dim after = pf_dim_product(maker->algebra, shape.items + i + 1, shape.count - i - 1);
        pf_made *weights = make_weights(maker, index, method_of(table));
        cells = pf_make_reshape(maker, cells, PF_SHAPE(before, shape.items[i], after));
        cells = pf_make_product(maker, weights, cells);
        shape.items[i] = index->size;
    }
    return pf_make_reshape(maker, cells, &shape);
}

/* A bias between each two places has the same side twice, and is none. */
bool pf_is_image(const pf_level *level)
{
    const pf_index *sides[PF_MAX_RANK];
    size_t count = 0;
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].varies)
            sides[count++] = &level->indices[i];
    return count == SIDES && !sides[0]->is_batch &&
           sides[0]->side_identity != sides[1]->side_identity;
}

pf_level *pf_patches_of(const pf_table *table)
{
    pf_level *patches = NULL;
    for (size_t i = 0; i < table->level_count; i++) {
        if (patches && pf_level_varies(&table->levels[i]))
            return NULL;
        patches = pf_level_varies(&table->levels[i]) ? &table->levels[i] : patches;
    }
    bool is_stored = patches && pf_element_is_real(table->element) && !patches->cells->computed;
    return is_stored && table->use == PF_ADDED && pf_is_image(patches) ? patches : NULL;
}

const char *pf_resample(pf_table *table, pf_level *patches)
{
    table->make_level = make_level;
    patches->fit = patches->cells;
    return method_of(table)->words;
}

bool pf_fit_learned(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    (void)algebra;
    pf_level *patches = pf_patches_of(table);
    if (!patches)
        return false;
    table->kind = "learned positions";
    table->doubt = pf_format(arena,
                             "resampling them changes the model as PyTorch's own %s interpolation "
                             "would; --resample chooses the method",
                             pf_resample(table, patches));
    return true;
}
