/* The user's own mends and quirks. */
#include "api/error.h"
#include "legalise/examine.h"
#include "pass/options.h"
#include "rule/read.h"

typedef struct addition {
    pf_options *options;
    const char *path;
} addition;

typedef struct collection {
    pf_rule_files files;
    pf_map mends, quirks; /* the same, by name */
    pf_arena *maps;
} collection;

static const pf_rule_file **namesake_of(collection *rules, const pf_rule_file *file)
{
    pf_map *by_name = file->kind == PF_MEND_FILE ? &rules->mends : &rules->quirks;
    return (const pf_rule_file **)pf_map_slot(rules->maps, by_name, file->name);
}

static bool add_file(collection *rules, const char *path, pf_arena *arena, pf_arena *scratch,
                     pf_error *error)
{
    pf_rule_file *file = pf_rule_file_read(path, arena, error);
    const pf_rule_body *rule = file ? pf_rule_parse(file->kind, file->text, scratch, error) : NULL;
    if (!rule)
        return false;
    file->roots = pf_copy_string(arena, rule->roots);
    file->says = pf_copy_string(arena, rule->says);
    file->loses = rule->loses ? pf_copy_string(arena, rule->loses) : NULL;
    const pf_rule_file **namesake = namesake_of(rules, file);
    if (*namesake)
        return pf_equal((*namesake)->text, file->text) ||
               PF_FAIL(error, POOLFIX_ERROR_USAGE, "%s has the same name", (*namesake)->path);
    *namesake = file;
    PF_PUSH(arena, &rules->files, file);
    return pf_examine_rule(file, rule, scratch, error);
}

/* Works on a copy of the list, so that a failure leaves the options as they were. */
static bool add_rules(void *context, pf_error *error)
{
    const addition *given = context;
    pf_arena *arena = given->options->arena, *scratch = pf_arena_child(arena);
    collection rules = {given->options->rules, .maps = pf_arena_child(arena)};
    for (size_t i = 0; i < rules.files.count; i++)
        *namesake_of(&rules, rules.files.items[i]) = rules.files.items[i];
    pf_rule_paths paths = {0};
    bool is_added = pf_find_rule_files(given->path, &paths, arena, error);
    for (size_t i = 0; is_added && i < paths.count; i++) {
        pf_arena_reset(scratch);
        is_added = add_file(&rules, paths.items[i], arena, scratch, error);
        if (!is_added)
            pf_error_prefix(error, "%s", paths.items[i]);
    }
    pf_arena_free(scratch);
    pf_arena_free(rules.maps);
    if (is_added)
        given->options->rules = rules.files;
    return is_added;
}

poolfix_status poolfix_options_add_rules(poolfix_options *options, const char *path,
                                         poolfix_error **error)
{
    pf_error failure;
    bool is_added = pf_guard(&options->arena, 1, add_rules, &(addition){options, path}, &failure);
    return pf_conclude(is_added, &failure, error);
}
