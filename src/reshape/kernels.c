/* Pools whose kernel was computed from the size of their input. */
#include "recognise/source.h"
#include "reshape/numbers.h"
#include "reshape/solver.h"

static bool tiles(const pf_axis *axis, int64_t size)
{
    return axis->adaptive == 0 && axis->dilation == 1 && axis->pad_begin == 0 &&
           axis->pad_end == 0 && size >= 1 &&
           (axis->kernel == size || (axis->kernel == axis->stride && size % axis->kernel == 0));
}

static bool is_two_throughout(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].kernel != 2)
            return false;
    return true;
}

/* Where the call is out of sight, a lone kernel of 2 is still more often a literal. */
static bool looks_adaptive(const pf_site *site, pf_kernel_source source)
{
    return pf_lost_its_adaptive_layer(site) ||
           (source == PF_KERNEL_HIDDEN &&
            (!is_two_throughout(&site->pool.intent) || pf_is_in_a_pyramid(&site->pool)));
}

/* As in avg_pool2d(x, (h // 2, w // 2)): a kernel that is not square, and an output that is. */
static bool has_computed_kernel(const pf_intent *intent, const int64_t *sizes)
{
    const pf_axis *last = &intent->axes[intent->rank - 1], *before = last - 1;
    return intent->rank > 1 && last->kernel != before->kernel && last->kernel > 1 &&
           before->kernel > 1 &&
           sizes[intent->rank - 1] / last->kernel == sizes[intent->rank - 2] / before->kernel;
}

bool pf_kernel_may_be_computed(const pf_site *site)
{
    const pf_intent *intent = &site->pool.intent;
    for (size_t i = 0; !pf_intent_has_pads(intent) && i < intent->rank; i++) {
        int64_t size = site->pool.operand.sizes[i], kernel = intent->axes[i].kernel;
        if (size != PF_DYNAMIC &&
            (kernel >= size || kernel != intent->axes[0].kernel ||
             kernel > PF_LARGEST_USUAL_KERNEL || pf_lost_its_adaptive_layer(site)))
            return true;
    }
    return false;
}

static bool all_tile(const pf_intent *intent, const int64_t *sizes)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (!tiles(&intent->axes[i], sizes[i]))
            return false;
    return true;
}

/* As in avg_pool2d(x, x.shape[2:]), or avg_pool2d(x, (h, 1)) for a strip. */
static bool spans_its_input(const pf_intent *intent, const int64_t *sizes)
{
    bool spans = false;
    for (size_t i = 0; i < intent->rank; i++) {
        const pf_axis *axis = &intent->axes[i];
        bool whole = tiles(axis, sizes[i]) && axis->kernel == sizes[i];
        if (!whole && (axis->kernel != 1 || axis->stride != 1 || axis->adaptive > 0))
            return false;
        spans = spans || (whole && axis->kernel > 1);
    }
    return spans && !pf_intent_has_pads(intent);
}

/* With `all`, each axis has as many windows as it had. Else only those that the kernel spans. */
static void make_adaptive(const int64_t *sizes, bool all, pf_intent *intent)
{
    bool pools_some = false, square = true;
    for (size_t i = 0; i < intent->rank; i++) {
        pools_some = pools_some || intent->axes[i].kernel > 1;
        square = square && sizes[i] / intent->axes[i].kernel == sizes[0] / intent->axes[0].kernel;
    }
    for (size_t i = 0; i < intent->rank; i++) {
        pf_axis *axis = &intent->axes[i];
        /* Beside an axis that is pooled to another size, a kernel of 1 is PyTorch's None. */
        if (axis->kernel > 1 || square || (all && !pools_some))
            *axis = (pf_axis){
                .kernel = 1, .stride = 1, .dilation = 1, .adaptive = sizes[i] / axis->kernel};
    }
    intent->count_include_pad = false;
    intent->auto_pad = PF_PAD_EXPLICIT;
}

/* A kernel that is a size or a part of one, though not as an adaptive pool's would be. */
static bool resembles_a_size(const pf_intent *intent, const int64_t *sizes)
{
    bool side_by_side = true, halves = true, large = false, spans = false;
    for (size_t i = 0; i < intent->rank; i++) {
        const pf_axis *axis = &intent->axes[i];
        side_by_side = side_by_side && axis->kernel == axis->stride && sizes[i] > 0;
        halves = halves && axis->kernel > 2 && axis->kernel == sizes[i] / 2;
        large = large || axis->kernel > PF_LARGEST_USUAL_KERNEL;
        spans = spans || (axis->kernel > 1 && axis->kernel == sizes[i]);
    }
    return !pf_intent_has_pads(intent) && !pf_intent_is_dilated(intent) &&
           (spans || (side_by_side && (large || halves || has_computed_kernel(intent, sizes))));
}

static bool has_uneven_pads(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].stride > 1 && intent->axes[i].pad_begin != intent->axes[i].pad_end)
            return true;
    return false;
}

static bool make_same(const int64_t *sizes, pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (!pf_pads_are_same(&intent->axes[i], sizes[i]))
            return false;
    for (size_t i = 0; i < intent->rank; i++)
        intent->axes[i].pad_begin = intent->axes[i].pad_end = 0;
    intent->auto_pad = PF_PAD_SAME_UPPER;
    return true;
}

static const char *attribute_text(pf_solver *solver, const pf_intent *intent, bool pads)
{
    pf_list list = {.count = intent->rank * (pads ? 2 : 1)};
    for (size_t i = 0; i < intent->rank; i++) {
        list.items[i] = pf_number(pads ? intent->axes[i].pad_begin : intent->axes[i].kernel);
        list.items[intent->rank + i] = pf_number(intent->axes[i].pad_end);
    }
    return pf_format(solver->arena, "%s=%s", pads ? "pads" : "kernel_shape",
                     pf_list_text(solver->plan, &list));
}

/* The size of the first pooled axis that changes, else a number. Gives the traced sizes too. */
static pf_dim changing_size(pf_solver *solver, const pf_pool *pool, int64_t *sizes)
{
    const pf_type *input = pool->input->type;
    pf_dim changing = pf_number(0);
    if (!input || input->rank != pool->intent.rank + 2)
        return changing;
    for (size_t i = 0; i < pool->intent.rank; i++) {
        pf_dim size = input->dims[pf_tensor_axis(&pool->operand, i)];
        /* An axis that was dynamic has baked nothing. */
        sizes[i] = pool->operand.sizes[i] == PF_DYNAMIC ? -1 : pf_traced(size);
        bool may_change = solver->final ? pf_changes(solver, size) : size.term != NULL;
        changing = may_change && !changing.term ? size : changing;
    }
    return changing;
}

static void take_for(pf_solver *solver, pf_site *site, const pf_intent *intent, pf_dim changing,
                     bool pads)
{
    pf_pool *meant = pf_copy(solver->arena, &site->pool, 1, sizeof *meant);
    meant->intent = *intent;
    meant->output->pool = meant;
    if (meant->indices)
        meant->indices->pool = meant;
    pf_guess(solver, changing, pads ? "SAME padding" : "the kernel of an adaptive pool");
    solver->turn.reported = true;
    solver->turn.repair.problem = attribute_text(solver, &site->pool.intent, pads);
    solver->turn.repair.site = site;
    solver->turn.repair.intent = *intent;
}

static void examine_kernel(pf_solver *solver, pf_site *site, const int64_t *sizes, pf_dim changing)
{
    pf_intent intent = site->pool.intent;
    const size_t key_size = intent.rank * sizeof(pf_axis);
    pf_kernel_source source = pf_source_of_kernel(&site->pool, solver->arena);
    /* No exporter gives an adaptive pool ceil_mode, and a record says what was meant. */
    bool literal = source == PF_KERNEL_LITERAL || intent.ceil_mode ||
                   site->origin == PF_ORIGIN_RECORD || pf_intent_is_adaptive(&intent);
    bool tiled = all_tile(&intent, sizes), marked = tiled && looks_adaptive(site, source);
    bool all = marked || (tiled && has_computed_kernel(&intent, sizes));
    /* A kernel that slides over a larger tensor elsewhere fits this one by chance. */
    bool usual = pf_map_get_bytes(&solver->literals, intent.axes, key_size);
    if (!literal && (marked || (!usual && (all || spans_its_input(&intent, sizes))))) {
        make_adaptive(sizes, all, &intent);
        take_for(solver, site, &intent, changing, false);
        return;
    }
    if (!literal && (source == PF_KERNEL_FROM_SIZE || (tiled && source == PF_KERNEL_HIDDEN) ||
                     resembles_a_size(&intent, sizes)))
        pf_guess_literal(solver, changing, "%s", attribute_text(solver, &intent, false));
    else
        *pf_map_slot_bytes(solver->arena, &solver->literals, site->pool.intent.axes, key_size) =
            site;
}

void pf_examine_pool(pf_solver *solver, pf_step *step)
{
    pf_site *site = solver->site_of[step->node->id];
    pf_intent intent = site->pool.intent;
    int64_t sizes[PF_MAX_AXES] = {0};
    pf_dim changing = site->stand_in ? pf_number(0) : changing_size(solver, &site->pool, sizes);
    if (!changing.term)
        return;
    if (!has_uneven_pads(&intent) || intent.ceil_mode || solver->leaks)
        examine_kernel(solver, site, sizes, changing);
    else if (make_same(sizes, &intent))
        take_for(solver, site, &intent, changing, true);
    else
        pf_guess_literal(solver, changing, "%s", attribute_text(solver, &intent, true));
}
