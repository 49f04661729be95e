/* Seeded layers of many sizes and channels, for the faults that need several traits at once. */
#include "form/catalog.h"
#include "probe/recipe.h"

enum {
    MAX_CELLS = 6000
};

#define PICK(seed, ...) (PF_INTS(__VA_ARGS__).items[pf_draw(seed, PF_INTS(__VA_ARGS__).count)])

static pf_axis draw_axis(uint64_t *seed, bool padded)
{
    pf_axis axis = {.kernel = PICK(seed, 1, 2, 2, 2, 3, 3, 3, 4, 5), .dilation = 1};
    axis.stride = PICK(seed, 1, 1, 2, 2, 2, 3, 4);
    axis.pad_begin = axis.pad_end = padded ? pf_draw(seed, (size_t)axis.kernel / 2 + 1) : 0;
    return axis;
}

/* False if the input would be too large for the kit. */
static bool draw_axes(uint64_t *seed, pf_recipe *recipe)
{
    pf_intent *pool = &recipe->pool;
    bool padded = pf_draw(seed, 3) > 0, alike = pf_draw(seed, 3) > 0;
    int64_t cells = recipe->dims[1] = PICK(seed, 3, 8, 8, 16, 16, 32, 40);
    for (size_t i = 0; i < pool->rank; i++) {
        pool->axes[i] = i > 0 && alike ? pool->axes[0] : draw_axis(seed, padded);
        cells *= recipe->dims[i + 2] = pool->axes[i].kernel + 1 + pf_draw(seed, 26);
    }
    return cells <= MAX_CELLS;
}

pf_recipe pf_mixed_recipe(uint64_t *seed, pf_arena *arena)
{
    static const char *const forms[] = {NULL,    NULL,  "floor", "sized",
                                        "sized", "pad", "pad",   "framed"};
    pf_recipe recipe = {.dims = {1}};
    pf_intent *pool = &recipe.pool;
    pool->rank = (size_t)PICK(seed, 1, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3);
    pool->kind = pf_draw(seed, 2) ? PF_MAX : PF_AVERAGE;
    pool->count_include_pad = pool->kind == PF_AVERAGE && pf_draw(seed, 2);
    recipe.rank = pool->rank + 2;
    recipe.opset = PICK(seed, 11, 11, 11, 13);
    recipe.any_size = pf_draw(seed, 8) == 0;
    const char *form = forms[pf_draw(seed, PF_COUNT(forms))];
    recipe.form = form ? pf_form_named(form) : NULL;
    pool->ceil_mode = form || pf_draw(seed, 3) == 0;
    while (!draw_axes(seed, &recipe))
        continue;
    recipe.name = pf_format(arena, "mixed-%s", pf_pool_kind_name(pool));
    return recipe;
}
