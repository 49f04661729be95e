/* Exporters declare shapes by ONNX's inference, which can count a window more than PyTorch does.
 * This corrects the declarations that follow from a pool, and adds those that a target needs. */
#include "pass/pass.h"
#include "shape/declare.h"
#include "shape/downstream.h"
#include "shape/infer.h"

typedef struct review {
    pf_run *run;
    const bool *after_pool;
    const bool *after_guess; /* of a pool that must stay as it is, or waits for --guess */
    const bool *suspect;     /* a declared number here may stem from a wrong count of windows */
    const pf_type **onnx;    /* what a checker will infer, where that may differ; else NULL */
} review;

static const Onnx__ValueInfoProto *declaration_of(const pf_value *value)
{
    return pf_declared_shape(value->as_output) ? value->as_output : value->as_info;
}

/* Whether its declaration has numbers throughout, and inference agrees with each. */
static bool is_confirmed(const pf_value *value)
{
    const Onnx__TensorShapeProto *shape = pf_declared_shape(declaration_of(value));
    if (!shape || (int64_t)shape->n_dim != pf_value_rank(value))
        return false;
    for (size_t i = 0; i < shape->n_dim; i++) {
        int64_t size;
        if (!pf_declared_size(shape->dim[i], &size) || size != pf_value_size(value, i))
            return false;
    }
    return true;
}

static bool misleads(const pf_site *site)
{
    const pf_pool *pool = &site->pool;
    bool corrected_before = site->origin == PF_ORIGIN_RECORD && site->flaw == PF_FLAW_NONE;
    return !corrected_before && !is_confirmed(pool->output) &&
           (pf_has_extra_window(pool) || site->flaw == PF_FLAW_STALE_SIZE ||
            site->flaw == PF_FLAW_BAKED_SIZE);
}

static bool any_unconfirmed(const pf_declarations *all)
{
    for (size_t i = 0; i < all->count; i++) {
        const Onnx__TensorShapeProto *shape = pf_declared_shape(all->items[i].info);
        int64_t size;
        for (size_t axis = 0; axis < shape->n_dim; axis++)
            if (pf_declared_size(shape->dim[axis], &size) &&
                size != pf_value_size(all->items[i].value, axis))
                return true;
    }
    return false;
}

static bool ceil_mode_remains(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_pool *pool = &run->sites.items[i]->pool;
        if (run->sites.items[i]->origin != PF_ORIGIN_UNREADABLE && !pool->node->removed &&
            pf_attribute_int(pool->node->proto, "ceil_mode", 0) && pf_has_extra_window(pool))
            return true;
    }
    return false;
}

static void survey(review *state)
{
    pf_run *run = state->run;
    pf_values pools = {0}, guesses = {0}, misleading = {0};
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        const pf_pool *pool = &site->pool;
        if (site->origin == PF_ORIGIN_UNREADABLE)
            continue;
        pf_value *outputs[] = {pool->output, pool->indices};
        for (size_t j = 0; j < PF_COUNT(outputs) && outputs[j]; j++) {
            PF_PUSH(run->arena, &pools, outputs[j]);
            if ((site->guess && !site->guessed) || site->held)
                PF_PUSH(run->arena, &guesses, outputs[j]);
            else if (misleads(site))
                PF_PUSH(run->arena, &misleading, outputs[j]);
        }
    }
    state->after_pool = pf_mark_downstream(run->graph, &pools, NULL, run->arena);
    state->after_guess = pf_mark_downstream(run->graph, &guesses, is_confirmed, run->arena);
    state->suspect = pf_mark_downstream(run->graph, &misleading, is_confirmed, run->arena);
}

/* Where ONNX and PyTorch count differently, only a dynamic axis is right for both. */
static bool checker_disagrees(const review *state, const pf_value *value, size_t axis)
{
    const pf_type *onnx = state->onnx ? state->onnx[value->id] : NULL;
    return onnx && axis < onnx->rank && !onnx->dims[axis].term &&
           onnx->dims[axis].offset != pf_value_size(value, axis);
}

/* Whether the axis is wrongly declared. `*size` is what it should say, or PF_UNKNOWN. */
static bool needs_correction(const review *state, const pf_declaration *declaration, size_t axis,
                             int64_t *size)
{
    const pf_value *value = declaration->value;
    int64_t declared, inferred = pf_value_size(value, axis);
    if (!pf_declared_size(pf_declared_shape(declaration->info)->dim[axis], &declared))
        return false;
    bool disputed = checker_disagrees(state, value, axis);
    *size = disputed ? PF_UNKNOWN : inferred;
    if (inferred == PF_UNKNOWN)
        return state->suspect[value->id];
    return declared != inferred || (disputed && state->run->model->changed);
}

static bool is_wrong(const review *state, const pf_declaration *declaration)
{
    const pf_value *value = declaration->value;
    size_t rank = pf_declared_shape(declaration->info)->n_dim;
    if (!state->after_pool[value->id] || state->after_guess[value->id] ||
        (int64_t)rank != pf_value_rank(value))
        return false;
    int64_t size;
    for (size_t axis = 0; axis < rank; axis++)
        if (needs_correction(state, declaration, axis, &size))
            return true;
    return false;
}

static void correct(const review *state, const pf_declaration *declaration)
{
    pf_declare_apart(declaration->info, state->run->model->arena);
    Onnx__TensorShapeProto *shape = pf_declared_shape(declaration->info);
    for (size_t axis = 0; axis < shape->n_dim; axis++) {
        int64_t size;
        if (!needs_correction(state, declaration, axis, &size))
            continue;
        if (size == PF_UNKNOWN)
            pf_declare_dynamic(shape->dim[axis], NULL);
        else
            pf_declare_size(shape->dim[axis], size);
    }
}

static void report(pf_run *run, const pf_declaration *first, size_t count)
{
    pf_arena *arena = run->report->arena;
    const pf_value *value = first->value;
    const char *declared = pf_declared_text(pf_declared_shape(first->info), arena);
    const char *inferred = pf_type_text(value->type, arena);
    /* A rehearsal's new nodes are not in the file. */
    const pf_node *node = run->rehearsal && value->pool ? value->pool->node : value->producer;
    pf_finding *finding =
        pf_report_add(run->report, PF_CODE_DECLARED_SHAPE, POOLFIX_LEVEL_NOTE, node,
                      "'%s' is declared as %s, %s", value->name, declared,
                      pf_equal(declared, inferred) ? "which ONNX's inference disputes"
                                                   : pf_format(arena, "but is %s", inferred));
    finding->fix = count == 1 ? "correct the declaration"
                              : pf_format(arena, "correct it and %zu more", count - 1);
    finding->fixed = true;
}

bool pf_pass_declared_shapes(pf_run *run, pf_error *error)
{
    review state = {.run = run};
    if (run->sites.count == 0)
        return true;
    pf_declarations all = pf_shared_declarations(run->graph, run->arena), wrong = {0};
    bool disputed = ceil_mode_remains(run);
    if (!disputed && !any_unconfirmed(&all))
        return true;
    survey(&state);
    if (disputed && !(state.onnx = pf_onnx_types(run->graph, run->arena, error)))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (is_wrong(&state, &all.items[i]))
            PF_PUSH(run->arena, &wrong, all.items[i]);
    if (wrong.count == 0)
        return true;
    report(run, &wrong.items[0], wrong.count);
    for (size_t i = 0; i < wrong.count; i++) {
        correct(&state, &wrong.items[i]);
        /* So that the copy of a function that this lies in is kept. */
        wrong.items[i].value->scope->edited = true;
    }
    run->model->changed = true;
    return true;
}

static bool needs_declarations(const pf_target *target)
{
    return target->needs_declared_shapes;
}

static bool is_undeclared(const pf_value *value)
{
    return value && !value->as_info && !value->as_output && value->type &&
           value->type->element != PF_UNDEFINED && pf_type_is_static(value->type);
}

bool pf_pass_undeclared_shapes(pf_run *run, pf_error *error)
{
    (void)error;
    const pf_targets targets = pf_named_targets_that(&run->targets, needs_declarations, run->arena);
    /* Behind such a pool, ONNX's checker would dispute the true shapes. */
    if (targets.count == 0 || run->targets.pools_only || ceil_mode_remains(run))
        return true;
    Onnx__GraphProto *main = run->graph->main->proto;
    PF_VECTOR(Onnx__ValueInfoProto *)
    infos = {main->value_info, main->n_value_info, main->n_value_info};
    for (const pf_node *node = run->graph->main->first; node; node = node->next) {
        for (size_t i = 0; i < node->proto->n_output && !pf_node_is(node, "Constant"); i++) {
            pf_value *value = node->outputs[i];
            if (!is_undeclared(value))
                continue;
            value->as_info = pf_declare(value, run->model->arena);
            PF_PUSH(run->model->arena, &infos, value->as_info);
        }
    }
    if (infos.count == main->n_value_info)
        return true;
    pf_finding *finding =
        pf_report_add(run->report, PF_CODE_DECLARED_SHAPE, POOLFIX_LEVEL_NOTE, NULL,
                      "%s may misjudge tensors whose shapes are not declared",
                      pf_name_targets(&targets, run->report->arena).label);
    finding->fix = "declare them";
    finding->fixed = run->model->changed = true;
    main->value_info = infos.items;
    main->n_value_info = infos.count;
    return true;
}
