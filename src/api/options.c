#include "pass/options.h"

#include "api/commands.h"
#include "api/error.h"
#include "reshape/request.h"

pf_options *pf_options_new(pf_arena *arena)
{
    const pf_options defaults = {.arena = arena,
                                 .runtimes = pf_built_in_runtimes(arena),
                                 .fail_on = POOLFIX_LEVEL_ERROR,
                                 .resampling = POOLFIX_RESAMPLE_AUTO};
    return pf_copy(arena, &defaults, 1, sizeof defaults);
}

typedef struct creation {
    pf_arena *arena;
    pf_options *options;
} creation;

static bool create(void *context, pf_error *error)
{
    (void)error;
    creation *made = context;
    made->options = pf_options_new(made->arena);
    return true;
}

poolfix_options *poolfix_options_new(void)
{
    creation made = {.arena = pf_arena_new()};
    pf_error unused;
    if (!made.arena || !pf_guard(&made.arena, 1, create, &made, &unused))
        pf_arena_free(made.arena);
    return made.options;
}

void poolfix_options_free(poolfix_options *options)
{
    if (options)
        pf_arena_free(options->arena);
}

poolfix_status poolfix_options_set_strategy(poolfix_options *options, poolfix_strategy strategy,
                                            poolfix_error **error)
{
    pf_error failure;
    bool known = (unsigned)strategy <= POOLFIX_STRATEGY_OPSET19 ||
                 PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "there is no strategy %d", (int)strategy);
    if (known)
        options->strategy = strategy;
    return pf_conclude(known, &failure, error);
}

poolfix_status poolfix_options_set_opset(poolfix_options *options, int opset, poolfix_error **error)
{
    pf_error failure;
    bool in_range =
        (opset >= PF_LOWEST_RAISED_OPSET && opset <= PF_HIGHEST_RAISED_OPSET) ||
        PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "the opset must be from %d to %d, not %d",
                PF_LOWEST_RAISED_OPSET, PF_HIGHEST_RAISED_OPSET, opset);
    if (in_range)
        options->opset = opset;
    return pf_conclude(in_range, &failure, error);
}

poolfix_status poolfix_options_set_max_opset(poolfix_options *options, int opset,
                                             poolfix_error **error)
{
    pf_error failure;
    bool in_range = opset >= PF_LOWEST_LOWERED_OPSET ||
                    PF_FAIL(&failure, POOLFIX_ERROR_USAGE,
                            "a model can be lowered to opset %d at most, not to %d",
                            PF_LOWEST_LOWERED_OPSET, opset);
    if (in_range)
        options->max_opset = opset;
    return pf_conclude(in_range, &failure, error);
}

poolfix_status poolfix_options_set_resampling(poolfix_options *options,
                                              poolfix_resampling resampling, poolfix_error **error)
{
    pf_error failure;
    bool known =
        (unsigned)resampling <= POOLFIX_RESAMPLE_AUTO ||
        PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "there is no resampling %d", (int)resampling);
    if (known)
        options->resampling = resampling;
    return pf_conclude(known, &failure, error);
}

poolfix_status poolfix_options_set_fail_on(poolfix_options *options, poolfix_level level,
                                           poolfix_error **error)
{
    pf_error failure;
    bool known = (unsigned)level <= POOLFIX_LEVEL_ERROR ||
                 PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "there is no level %d", (int)level);
    if (known)
        options->fail_on = level;
    return pf_conclude(known, &failure, error);
}

poolfix_status poolfix_options_set_trust(poolfix_options *options, poolfix_trust trust,
                                         poolfix_error **error)
{
    pf_error failure;
    bool known = (unsigned)trust <= POOLFIX_TRUST_RUN ||
                 PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "there is no trust %d", (int)trust);
    if (known)
        options->trust = trust;
    return pf_conclude(known, &failure, error);
}

void poolfix_options_set_any_size(poolfix_options *options, bool any_size)
{
    options->any_size = any_size;
}

void poolfix_options_set_tail(poolfix_options *options, bool tail)
{
    options->tail = tail;
}

void poolfix_options_set_guess(poolfix_options *options, bool guess)
{
    options->guess = guess;
}

typedef struct addition {
    pf_options *options;
    pf_words *list;
    const char *text;
} addition;

static bool add_shape(void *context, pf_error *error)
{
    const addition *shape = context;
    pf_arena *arena = shape->options->arena;
    if (!pf_requests_parse(shape->text, arena, &(pf_requests){0}, error))
        return false;
    PF_PUSH(arena, shape->list, pf_copy_string(arena, shape->text));
    return true;
}

static bool add_keep(void *context, pf_error *error)
{
    (void)error;
    const addition *node = context;
    pf_arena *arena = node->options->arena;
    PF_PUSH(arena, node->list, pf_copy_string(arena, node->text));
    return true;
}

static poolfix_status add(addition item, bool (*work)(void *, pf_error *), poolfix_error **error)
{
    pf_error failure;
    return pf_conclude(pf_guard(&item.options->arena, 1, work, &item, &failure), &failure, error);
}

poolfix_status poolfix_options_add_input_shape(poolfix_options *options, const char *shape,
                                               poolfix_error **error)
{
    return add((addition){options, &options->input_shapes, shape}, add_shape, error);
}

poolfix_status poolfix_options_add_traced_shape(poolfix_options *options, const char *shape,
                                                poolfix_error **error)
{
    return add((addition){options, &options->traced_shapes, shape}, add_shape, error);
}

poolfix_status poolfix_options_add_keep(poolfix_options *options, const char *node,
                                        poolfix_error **error)
{
    return add((addition){options, &options->keep, node}, add_keep, error);
}
