/* Reads the list that --target takes. */
#include <ctype.h>

#include "base/spelling.h"
#include "target/set.h"

enum {
    MAX_ITEM = 64
};

/* NULL if nothing is near. */
static const char *nearest_name(const pf_runtimes *known, const char *word)
{
    pf_suggestion found = pf_suggest_for(word);
    for (size_t i = 0; i < known->count; i++) {
        const pf_runtime *runtime = known->items[i];
        if (pf_equal(word, runtime->alias) || pf_starts_with(word, runtime->name))
            return runtime->name;
        pf_suggest(&found, runtime->name);
    }
    return found.nearest;
}

static bool fail_on_name(const pf_runtimes *known, const char *name, pf_arena *arena,
                         pf_error *error)
{
    const char *nearest = nearest_name(known, name);
    if (nearest) {
        const char *rest = pf_starts_with(name, nearest) ? name + strlen(nearest) : "";
        const char *version = rest + strcspn(rest, "0123456789");
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "unknown target '%s'; did you mean '%s%s%s'?",
                       name, nearest, *version ? "@" : "", version);
    }
    pf_text names = {.arena = arena};
    for (size_t i = 0; i < known->count; i++)
        pf_text_format(&names, "%s, ", known->items[i]->name);
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "unknown target '%s'; the targets are %sa FILE.json or all", name,
                   pf_text_string(&names));
}

static bool read_versions(const pf_runtime *runtime, const char *text, pf_versions *versions,
                          pf_arena *arena, pf_error *error)
{
    pf_version oldest = runtime->targets.items[0].versions.first;
    pf_version newest = runtime->measured.count > 0
                            ? runtime->measured.items[runtime->measured.count - 1]
                            : runtime->targets.items[runtime->targets.count - 1].versions.first;
    /* The next major version is inferred from the newest. One beyond that is more likely a slip. */
    if (pf_versions_parse(text, versions) && versions->last >= oldest &&
        (newest == 0 || versions->first / PF_MINORS <= newest / PF_MINORS + 1))
        return true;
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "unknown version '%s' of %s; poolfix knows it from %s, as in '%s@%s'", text,
                   runtime->name, pf_version_text(oldest, arena), runtime->name,
                   pf_version_text(newest, arena));
}

static void note_unmeasured(pf_target_set *targets, const pf_runtime *runtime, pf_version version)
{
    size_t count = runtime->measured.count;
    pf_set_member *newest =
        pf_target_set_find(targets, &runtime->targets.items[runtime->targets.count - 1]);
    if (newest && count > 0 && version > runtime->measured.items[count - 1])
        newest->unmeasured = version;
}

/* In lower case, and cut short if it is longer than any target. */
static void copy_item(const char *given, char item[MAX_ITEM])
{
    size_t length = 0;
    for (; given[length] && length < MAX_ITEM - 1; length++)
        item[length] = (char)tolower((unsigned char)given[length]);
    item[length] = '\0';
}

bool pf_target_set_add_name(pf_target_set *targets, const pf_runtimes *known, const char *given,
                            pf_arena *arena, pf_error *error)
{
    char item[MAX_ITEM];
    copy_item(given, item);
    if (pf_equal(item, "all")) {
        pf_target_set_add_group(targets, known, item, arena);
        return true;
    }
    char *at = strchr(item, '@');
    if (at)
        *at = '\0';
    for (size_t i = 0; i < known->count; i++) {
        const pf_runtime *runtime = known->items[i];
        pf_versions versions = PF_ALL_VERSIONS;
        if (!pf_equal(item, runtime->name))
            continue;
        if (at && !read_versions(runtime, at + 1, &versions, arena, error))
            return false;
        pf_target_set_add_runtime(targets, runtime, versions, at ? PF_PINNED : PF_NAMED, arena);
        note_unmeasured(targets, runtime, versions.first);
        return true;
    }
    return fail_on_name(known, item, arena, error);
}
