/* The steps that all recognisers of adaptive pools take. */
#include "recognise/adaptive.h"

#include "shape/infer.h"
#include "shape/type.h"

enum {
    STAND_IN_COUNT = 3 /* windows of an axis whose number is computed; any above 1 would do */
};

static bool is_unbatched(const pf_pool *pool)
{
    return pf_value_rank(pool->input) == (int64_t)pool->intent.rank + 1;
}

static size_t dimension_of(const pf_pool *pool, size_t axis)
{
    return axis + (is_unbatched(pool) ? 1 : 2);
}

int64_t pf_adaptive_size(const pf_pool *pool, size_t axis)
{
    int64_t size = pf_value_size(pool->input, dimension_of(pool, axis));
    return size > 0 && size <= PF_MAX_SIZE ? size : PF_DYNAMIC;
}

bool pf_is_adaptive_size(const pf_pool *pool, size_t axis, const pf_value *value, size_t item)
{
    const pf_type *input = pool->input->type, *type = value ? value->type : NULL;
    size_t dimension = dimension_of(pool, axis);
    return input && dimension < input->rank && type && type->items && item < type->count &&
           pf_dim_equal(type->items[item], input->dims[dimension]);
}

void pf_adaptive_count_from(pf_pool *pool, size_t axis, const pf_value *value, bool is_list)
{
    pool->intent.axes[axis] = pf_adaptive_axis(STAND_IN_COUNT);
    pool->counts[axis] = (pf_count_source){true, value->name, is_list};
}

void pf_adaptive_find_nones(pf_pool *pool)
{
    pf_intent *intent = &pool->intent;
    bool pools_some = false, all_alike = true;
    for (size_t i = 0; i < intent->rank; i++) {
        pools_some = pools_some || intent->axes[i].adaptive != pf_adaptive_size(pool, i);
        all_alike = all_alike && intent->axes[i].adaptive == intent->axes[0].adaptive;
    }
    for (size_t i = 0; pools_some && !all_alike && i < intent->rank; i++) {
        int64_t count = intent->axes[i].adaptive;
        if (count > 1 && count == pf_adaptive_size(pool, i) && !pool->counts[i].computed)
            intent->axes[i] = pf_adaptive_axis(0);
    }
}

/* Gives the site a batch and fixed counts, so that it can be judged like any other. */
static void stand_in(const pf_search *search, pf_site *site)
{
    pf_site *other = pf_copy(search->arena, site, 1, sizeof *site);
    pf_pool *pool = &other->pool;
    pf_operand operand = pf_operand_of(pool->input, pool->intent.rank, false);
    if (operand.element == PF_UNDEFINED)
        operand.element = pool->operand.element;
    bool unbatched = is_unbatched(pool);
    if (unbatched) {
        operand.channels = operand.batch;
        operand.batch = 1;
    }
    for (size_t i = 0; i < pool->intent.rank; i++)
        operand.sizes[i] = pool->counts[i].computed ? PF_DYNAMIC : pf_adaptive_size(pool, i);
    pool->operand = operand;
    pool->unbatched = unbatched;

    *site = (pf_site){.pool.node = pool->node,
                      .origin = PF_ORIGIN_UNREADABLE,
                      .nodes = other->nodes,
                      .stand_in = other,
                      .reason = unbatched ? "its input has no batch dimension"
                                          : "its output size is computed when the model runs"};
}

void pf_adaptive_finish(const pf_search *search, pf_site *site, pf_flaw flaw, const char *reason)
{
    pf_pool *pool = &site->pool;
    pool->op = pool->intent.kind == PF_MAX ? PF_OP_MAX_POOL : PF_OP_AVERAGE_POOL;
    /* In case nothing tells the input's type. */
    pool->operand.element = pf_operand_of(pool->output, 0, false).element;
    site->origin = PF_ORIGIN_ADAPTIVE;
    site->flaw = flaw;
    site->reason = reason;
    if (is_unbatched(pool) || pf_has_computed_count(pool))
        stand_in(search, site);
}
