/* Choosing targets, and listing them and what they make of operators. */
#include "report/targets.h"

#include <ctype.h>

#include "api/commands.h"
#include "api/error.h"
#include "mend/mend.h"
#include "report/operators.h"
#include "system/file.h"

typedef struct addition {
    pf_options *options;
    const char *text;
    bool is_path;
} addition;

static bool names_a_file(const char *item)
{
    static const char suffix[] = ".json";
    size_t length = strlen(item), wanted = strlen(suffix);
    bool ends_so = length > wanted;
    for (size_t i = 0; ends_so && i < wanted; i++)
        ends_so = tolower((unsigned char)item[length - wanted + i]) == suffix[i];
    return ends_so;
}

static bool knows_mends(const pf_options *options, const pf_runtime *runtime, pf_error *error)
{
    for (size_t i = 0; i < runtime->cures.count; i++) {
        const char *name = runtime->cures.items[i]->mend,
                   *nearest = pf_suggest_mend(name, &options->rules);
        if (!pf_equal(nearest, name))
            return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                           "%s: cures[%zu].mend: there is no mend '%.80s'; %s", runtime->path, i,
                           name,
                           nearest ? pf_format(options->arena, "did you mean '%s'?", nearest)
                                   : "give --rules if it is your own");
    }
    return true;
}

static bool add_extended(pf_options *options, const pf_runtime *runtime, pf_error *error)
{
    for (size_t i = 0; i < runtime->extends.count; i++) {
        if (!pf_target_set_add_name(&options->targets, &options->runtimes,
                                    runtime->extends.items[i], options->arena, error)) {
            pf_error_prefix(error, "%s: extends", runtime->path);
            return false;
        }
    }
    return true;
}

static bool add_file(pf_options *options, const char *path, pf_error *error)
{
    pf_runtime *runtime = pf_runtime_read(path, &options->rules, options->arena, error);
    if (!runtime || !knows_mends(options, runtime, error) || !add_extended(options, runtime, error))
        return false;
    if (!pf_join_host(runtime, &options->runtimes, options->arena, error)) {
        pf_error_prefix(error, "%s: host", runtime->path);
        return false;
    }
    PF_PUSH(options->arena, &options->runtimes, runtime);
    pf_target_set_add_runtime(&options->targets, runtime, PF_ALL_VERSIONS, PF_PINNED,
                              options->arena);
    return true;
}

static bool add_list(pf_options *options, const char *list, pf_error *error)
{
    for (const char *start = list;; start++) {
        start += strspn(start, " ");
        size_t length = strcspn(start, ","), kept = length;
        while (kept > 0 && start[kept - 1] == ' ')
            kept--;
        const char *item = pf_format(options->arena, "%.*s", (int)kept, start);
        if (names_a_file(item) ? !add_file(options, item, error)
                               : !pf_target_set_add_name(&options->targets, &options->runtimes,
                                                         item, options->arena, error))
            return false;
        if (*(start += length) == '\0')
            return true;
    }
}

/* Works on a copy, so that a failure leaves the options as they were. */
static bool add_guarded(void *context, pf_error *error)
{
    const addition *given = context;
    pf_options wider = *given->options;
    wider.targets = (pf_target_set){0};
    for (size_t i = 0; i < given->options->targets.members.count; i++)
        PF_PUSH(wider.arena, &wider.targets.members, given->options->targets.members.items[i]);
    /* A path may have commas of its own. */
    bool is_path = given->is_path || (names_a_file(given->text) && pf_file_exists(given->text));
    if (is_path ? !add_file(&wider, given->text, error) : !add_list(&wider, given->text, error))
        return false;
    *given->options = wider;
    return true;
}

static poolfix_status add(addition given, poolfix_error **error)
{
    pf_error failure;
    return pf_conclude(pf_guard(&given.options->arena, 1, add_guarded, &given, &failure), &failure,
                       error);
}

poolfix_status poolfix_options_add_targets(poolfix_options *options, const char *list,
                                           poolfix_error **error)
{
    return add((addition){options, list, false}, error);
}

poolfix_status poolfix_options_add_target_file(poolfix_options *options, const char *path,
                                               poolfix_error **error)
{
    return add((addition){options, path, true}, error);
}

typedef struct description {
    const pf_options *options;
    poolfix_format format;
    char **text;
    bool of_operators;
    const char *op_type;
    pf_renderer renderer;
} description;

static bool describe_guarded(void *context, pf_error *error)
{
    description *asked = context;
    pf_arena *arena = asked->renderer.arena;
    if (asked->format != POOLFIX_FORMAT_TEXT && asked->format != POOLFIX_FORMAT_JSON)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "%s can be listed as text or json only",
                       asked->of_operators ? "operators" : "targets");
    const pf_options *options = pf_options_or_defaults(asked->options, arena);
    const char *text =
        asked->of_operators
            ? pf_describe_operators(asked->op_type, options, asked->format, &asked->renderer, error)
        : asked->format == POOLFIX_FORMAT_JSON
            ? pf_targets_as_json(&options->runtimes, &asked->renderer)
            : pf_targets_as_text(&options->runtimes, arena);
    if (!text)
        return false;
    *asked->text = pf_text_for_caller(text, arena);
    return true;
}

static poolfix_status describe(description asked, poolfix_error **error)
{
    *asked.text = NULL;
    asked.renderer.arena = pf_arena_new();
    pf_error failure;
    bool done = asked.renderer.arena
                    ? pf_guard(&asked.renderer.arena, 1, describe_guarded, &asked, &failure)
                    : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_arena_free(asked.renderer.arena);
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_options_describe_targets(const poolfix_options *options,
                                                poolfix_format format, char **text,
                                                poolfix_error **error)
{
    return describe((description){options, format, .text = text}, error);
}

poolfix_status poolfix_explain_operator(const char *op_type, const poolfix_options *options,
                                        poolfix_format format, char **text, poolfix_error **error)
{
    return describe((description){options, format, text, true, .op_type = op_type}, error);
}

poolfix_status poolfix_describe_targets(poolfix_format format, char **text, poolfix_error **error)
{
    return poolfix_options_describe_targets(NULL, format, text, error);
}
