/* ONNX has no divisor_override, and exporters drop it. Dynamo still names it in the metadata. */
#include <inttypes.h>

#include "recognise/fx.h"
#include "recognise/recognisers.h"

enum {
    DIVISOR_POSITION = 6
};

/* A later exporter may apply the divisor itself, and a tool may strip the record from a pool that
 * poolfix has rescaled. Either way, applying it again would be wrong. */
static bool is_rescaled(const pf_pool *pool, const char *call)
{
    for (size_t i = 0; i < pool->output->users.count; i++) {
        const pf_node *user = pool->output->users.items[i];
        if ((pf_node_is(user, "Mul") || pf_node_is(user, "Div")) &&
            (pf_equal(pf_fx_call(user), call) ||
             strstr(pf_or_empty(user->proto->name), "/rescale")))
            return true;
    }
    return false;
}

static bool changes_nothing(const pf_intent *intent, int64_t divisor)
{
    double kernel_cells = 1;
    for (size_t i = 0; i < intent->rank; i++)
        kernel_cells *= (double)intent->axes[i].kernel;
    return !intent->ceil_mode && (intent->count_include_pad || !pf_intent_has_pads(intent)) &&
           kernel_cells == (double)divisor;
}

bool pf_read_divisor_override(const pf_search *search, const pf_pool *pool, int64_t *divisor)
{
    const char *call = pool->intent.kind == PF_AVERAGE ? pf_fx_call(pool->node) : NULL;
    pf_ints argument;
    if (!call || !pf_starts_with(pf_fx_operator(call, search->scratch), "avg_pool") ||
        !pf_fx_ints(call, DIVISOR_POSITION, "divisor_override", search->scratch, &argument))
        return false;
    *divisor = argument.items[0];
    return *divisor != 0 && *divisor <= PF_MAX_EXTENT && *divisor >= -PF_MAX_EXTENT;
}

void pf_recognise_divisor(const pf_search *search, pf_site *site)
{
    pf_pool *pool = &site->pool;
    int64_t divisor;
    if (!pf_read_divisor_override(search, pool, &divisor) ||
        changes_nothing(&pool->intent, divisor) || is_rescaled(pool, pf_fx_call(pool->node)))
        return;
    pool->intent.divisor = divisor;
    site->origin = PF_ORIGIN_DIVISOR;
    site->flaw = PF_FLAW_LOST_DIVISOR;
    site->reason = pf_format(search->arena, "the export lost divisor_override=%" PRId64, divisor);
}
