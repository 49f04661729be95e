/* Pools whose kernel was computed from the size of their input. */
#include "recognise/fx.h"
#include "reshape/solver.h"

static bool tiles(const pf_axis *axis, int64_t size)
{
    return axis->adaptive == 0 && axis->dilation == 1 && axis->pad_begin == 0 &&
           axis->pad_end == 0 && size >= 1 &&
           (axis->kernel == size || (axis->kernel == axis->stride && size % axis->kernel == 0));
}

/* TorchScript writes ceil_mode on every pool but those that it makes of adaptive ones. Dynamo's
 * are recognised by their metadata. */
static bool looks_adaptive(const pf_site *site)
{
    const pf_node *node = site->pool.node;
    const Onnx__ModelProto *model = node->scope->graph->model->proto;
    pf_kind kind = site->pool.intent.kind;
    if (site->origin != PF_ORIGIN_PLAIN || pf_fx_call(node) || kind == PF_LP ||
        !pf_equal(model->producer_name, "pytorch") || !*pf_or_empty(model->producer_version) ||
        pf_attribute_find(node->proto, "ceil_mode"))
        return false;
    /* return_indices exports to a second pool of 1x1, whose values nothing reads. */
    if (!pf_value_is_used(site->pool.output))
        return false;
    return kind == PF_AVERAGE
               ? !pf_attribute_find(node->proto, "pads")
               : node->scope->opset >= 10 && !pf_attribute_find(node->proto, "dilations");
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
            (kernel >= size || kernel != intent->axes[0].kernel || looks_adaptive(site)))
            return true;
    }
    return false;
}

static bool make_adaptive(const pf_site *site, const int64_t *sizes, pf_intent *intent)
{
    bool all_tile = true, any = false, pools_some = false;
    for (size_t i = 0; i < intent->rank; i++) {
        all_tile = all_tile && tiles(&intent->axes[i], sizes[i]);
        pools_some = pools_some || intent->axes[i].kernel > 1;
    }
    bool all = all_tile && (looks_adaptive(site) || has_computed_kernel(intent, sizes));
    for (size_t i = 0; i < intent->rank; i++) {
        pf_axis *axis = &intent->axes[i];
        /* Beside an axis that is pooled, a kernel of 1 is PyTorch's None. */
        if (all ? axis->kernel == 1 && pools_some
                : !tiles(axis, sizes[i]) || axis->kernel != sizes[i] || sizes[i] == 1)
            continue;
        *axis =
            (pf_axis){.kernel = 1, .stride = 1, .dilation = 1, .adaptive = sizes[i] / axis->kernel};
        any = true;
    }
    if (any && all_tile) {
        intent->ceil_mode = intent->count_include_pad = false;
        intent->auto_pad = PF_PAD_EXPLICIT;
    }
    return any;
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

/* A kernel that slides over a larger tensor elsewhere spans this one by chance. */
static bool is_usual_kernel(pf_solver *solver, const pf_site *site)
{
    const pf_intent *intent = &site->pool.intent;
    return !looks_adaptive(site) &&
           pf_map_get_bytes(&solver->sliding_kernels, intent->axes, intent->rank * sizeof(pf_axis));
}

void pf_examine_pool(pf_solver *solver, pf_step *step)
{
    pf_site *site = solver->site_of[step->node->id];
    pf_pool meant = site->pool;
    int64_t sizes[PF_MAX_AXES] = {0};
    pf_dim changing = changing_size(solver, &site->pool, sizes);
    if (!changing.term)
        return;
    bool uneven = has_uneven_pads(&meant.intent) && !meant.intent.ceil_mode && !solver->leaks;
    const char *problem = attribute_text(solver, &meant.intent, uneven);
    if (uneven ? !make_same(sizes, &meant.intent) : !make_adaptive(site, sizes, &meant.intent)) {
        *pf_map_slot_bytes(solver->arena, &solver->sliding_kernels, site->pool.intent.axes,
                           meant.intent.rank * sizeof(pf_axis)) = site;
        if (uneven)
            pf_guess_literal(solver, changing, "%s", problem);
        return;
    }
    if (!uneven && is_usual_kernel(solver, site)) {
        pf_guess_literal(solver, changing, "%s", problem);
        return;
    }
    meant.output->pool = pf_copy(solver->arena, &meant, 1, sizeof meant);
    if (meant.indices)
        meant.indices->pool = meant.output->pool;
    pf_guess(solver, changing, uneven ? "SAME padding" : "the kernel of an adaptive pool");
    solver->turn.reported = true;
    solver->turn.repair.problem = problem;
    solver->turn.repair.site = site;
    solver->turn.repair.intent = meant.intent;
}
