#include "target/set.h"

#include <assert.h>

#include "base/checked.h"

/* ---- An execution provider loads only what its host loads ---- */

static pf_limit both(pf_limit own, pf_limit hosts)
{
    return (pf_limit){pf_max(own.least, hosts.least), pf_min(own.most, hosts.most)};
}

static pf_target hosted(pf_target target, const pf_target *host)
{
    target.host = host;
    target.opset = both(target.opset, host->opset);
    target.ir_version = both(target.ir_version, host->ir_version);
    target.domains = target.domains.entries ? target.domains : host->domains;
    return target;
}

/* A provider that shares its host's version numbers gets a release for each of the host's. */
static void add_releases(pf_runtime *provider, const pf_target *own, const pf_runtime *host,
                         pf_arena *arena)
{
    for (size_t i = 0; i < host->targets.count; i++) {
        const pf_target *release = &host->targets.items[i];
        pf_target target = hosted(*own, release);
        pf_versions *versions = &target.versions;
        if (versions->first < release->versions.first)
            versions->first = release->versions.first;
        if (versions->last > release->versions.last)
            versions->last = release->versions.last;
        if (versions->first > versions->last)
            continue;
        target.id = pf_release_id(provider->name, *versions, arena);
        PF_PUSH(arena, &provider->targets, target);
    }
}

bool pf_join_host(pf_runtime *provider, const pf_runtimes *known, pf_arena *arena, pf_error *error)
{
    pf_target_set named = {0};
    if (!provider->host)
        return true;
    if (!pf_target_set_add_name(&named, known, provider->host, arena, error))
        return false;
    const pf_set_member *newest = &named.members.items[named.members.count - 1];
    if (newest->selection < PF_NAMED)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "it must name one runtime");
    pf_target *own = provider->targets.items;
    size_t count = provider->targets.count;
    if (newest->selection == PF_PINNED) {
        for (size_t i = 0; i < count; i++)
            own[i] = hosted(own[i], newest->target);
        return true;
    }
    provider->targets.count = provider->targets.capacity = 0;
    for (size_t i = 0; i < count; i++)
        add_releases(provider, &own[i], newest->target->runtime, arena);
    return provider->targets.count > 0 ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "it has none of this file's versions; name one of its own, after an @");
}

/* ---- Sets ---- */

pf_runtimes pf_built_in_runtimes(pf_arena *arena)
{
    pf_runtimes runtimes = {0};
    for (const char *const *file = pf_built_in_files; *file; file++) {
        pf_error unused;
        pf_runtime *runtime = pf_runtime_of(pf_tree_unpack(*file, arena), NULL, arena, NULL);
        bool is_read = runtime && pf_join_host(runtime, &runtimes, arena, &unused);
        assert(is_read); /* a test loads each of these files */
        (void)is_read;
        PF_PUSH(arena, &runtimes, runtime);
    }
    return runtimes;
}

pf_set_member *pf_target_set_find(const pf_target_set *targets, const pf_target *target)
{
    for (size_t i = 0; i < targets->members.count; i++)
        if (targets->members.items[i].target == target)
            return &targets->members.items[i];
    return NULL;
}

void pf_target_set_add(pf_target_set *targets, const pf_target *target, pf_selection selection,
                       pf_arena *arena)
{
    pf_set_member *present = pf_target_set_find(targets, target);
    if (!present)
        PF_PUSH(arena, &targets->members,
                (pf_set_member){.target = target, .selection = selection});
    else if (selection > present->selection)
        present->selection = selection;
}

/* A version between two targets, such as a minor release that came out later, joins the older. */
void pf_target_set_add_runtime(pf_target_set *targets, const pf_runtime *runtime,
                               pf_versions versions, pf_selection selection, pf_arena *arena)
{
    const pf_target *releases = runtime->targets.items;
    for (size_t i = 0; i < runtime->targets.count; i++) {
        bool superseded =
            i + 1 < runtime->targets.count && releases[i + 1].versions.first <= versions.first;
        if (!superseded && releases[i].versions.first <= versions.last)
            pf_target_set_add(targets, &releases[i], selection, arena);
    }
}

bool pf_target_is_in(const pf_target *target, const char *group)
{
    for (size_t i = 0; i < target->groups.count; i++)
        if (pf_equal(target->groups.items[i], group))
            return true;
    return false;
}

void pf_target_set_add_group(pf_target_set *targets, const pf_runtimes *known, const char *group,
                             pf_arena *arena)
{
    for (size_t i = 0; i < known->count; i++)
        for (size_t j = 0; j < known->items[i]->targets.count; j++)
            if (pf_target_is_in(&known->items[i]->targets.items[j], group))
                pf_target_set_add(targets, &known->items[i]->targets.items[j], PF_GROUPED, arena);
}

static bool is_spared(const pf_runtime *runtime, const pf_target_set *chosen)
{
    for (size_t i = 0; runtime->spared_by && i < chosen->members.count; i++)
        if (pf_equal(chosen->members.items[i].target->runtime->name, runtime->spared_by))
            return true;
    return false;
}

pf_target_set pf_target_set_in_order(const pf_target_set *chosen, const pf_runtimes *known,
                                     pf_arena *arena)
{
    pf_target_set targets = {0};
    for (size_t i = 0; i < known->count; i++) {
        const pf_runtime *runtime = known->items[i];
        for (size_t j = 0; j < runtime->targets.count; j++) {
            const pf_target *target = &runtime->targets.items[j];
            const pf_set_member *member = pf_target_set_find(chosen, target);
            if (member || is_spared(runtime, chosen))
                PF_PUSH(arena, &targets.members,
                        (pf_set_member){.target = target,
                                        .selection = member ? member->selection : PF_SPARED,
                                        .unmeasured = member ? member->unmeasured : 0});
        }
    }
    return targets;
}

/* The targets `from` to `to` of one runtime. */
static const char *label_run(const pf_target *from, const pf_target *to, pf_arena *arena)
{
    const pf_runtime *runtime = from->runtime;
    const pf_versions versions = {from->versions.first, to->versions.last};
    bool is_oldest = from == runtime->targets.items;
    pf_text text = {.arena = arena};
    pf_text_add(&text, runtime->name);
    if (!is_oldest && versions.last == PF_NEWEST)
        pf_text_format(&text, " >=%s", pf_version_text(versions.first, arena));
    else if (!is_oldest || versions.first == versions.last)
        pf_text_format(&text, " %s", pf_versions_text(versions, arena));
    else if (to != &runtime->targets.items[runtime->targets.count - 1])
        pf_text_format(&text, " <=%s", pf_version_text(versions.last, arena));
    pf_text_add(&text, from->inferred && to->inferred ? " (inferred)" : "");
    return pf_text_string(&text);
}

pf_target_names pf_name_targets(const pf_targets *targets, pf_arena *arena)
{
    pf_target_names names = {0};
    pf_text label = {.arena = arena};
    const pf_target *const *items = targets->items;
    pf_words parts = {0};
    for (size_t i = 0, from = 0; i < targets->count; i++) {
        PF_PUSH(arena, &names.ids, pf_copy_string(arena, items[i]->id));
        if (i + 1 < targets->count && items[i + 1]->runtime == items[i]->runtime &&
            items[i + 1] == items[i] + 1)
            continue;
        PF_PUSH(arena, &parts, label_run(items[from], items[i], arena));
        from = i + 1;
    }
    for (size_t i = 0; i < parts.count; i++)
        pf_text_format(&label, "%s%s",
                       i == 0                ? ""
                       : i + 1 < parts.count ? ", "
                                             : " and ",
                       parts.items[i]);
    names.label = pf_text_string(&label);
    names.several = parts.count > 1;
    return names;
}

pf_targets pf_named_targets_that(const pf_target_set *set, bool (*holds)(const pf_target *target),
                                 pf_arena *arena)
{
    pf_targets named = {0};
    for (size_t i = 0; i < set->members.count; i++) {
        const pf_set_member *member = &set->members.items[i];
        if (member->selection >= PF_NAMED && (!holds || holds(member->target)))
            PF_PUSH(arena, &named, member->target);
    }
    return named;
}

pf_targets pf_named_targets(const pf_target_set *set, pf_arena *arena)
{
    return pf_named_targets_that(set, NULL, arena);
}
