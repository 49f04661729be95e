#include "target/jury.h"

#include <assert.h>

pf_runtimes pf_built_in_runtimes(pf_arena *arena)
{
    pf_runtimes runtimes = {0};
    for (const pf_tree *const *file = pf_built_in_files; *file; file++) {
        pf_error unused;
        const pf_runtime *runtime = pf_runtime_of(*file, NULL, arena, &unused);
        assert(runtime); /* a test loads each of these files */
        PF_PUSH(arena, &runtimes, runtime);
    }
    return runtimes;
}

pf_juror *pf_jury_find(const pf_jury *jury, const pf_target *target)
{
    for (size_t i = 0; i < jury->jurors.count; i++)
        if (jury->jurors.items[i].target == target)
            return &jury->jurors.items[i];
    return NULL;
}

void pf_jury_add(pf_jury *jury, const pf_target *target, pf_standing standing, pf_arena *arena)
{
    pf_juror *seated = pf_jury_find(jury, target);
    if (!seated)
        PF_PUSH(arena, &jury->jurors, (pf_juror){.target = target, .standing = standing});
    else if (standing > seated->standing)
        seated->standing = standing;
}

/* A version between two targets, such as a minor release that came out later, joins the older. */
void pf_jury_add_runtime(pf_jury *jury, const pf_runtime *runtime, pf_versions versions,
                         pf_standing standing, pf_arena *arena)
{
    const pf_target *targets = runtime->targets.items;
    for (size_t i = 0; i < runtime->targets.count; i++) {
        bool superseded =
            i + 1 < runtime->targets.count && targets[i + 1].versions.first <= versions.first;
        if (!superseded && targets[i].versions.first <= versions.last)
            pf_jury_add(jury, &targets[i], standing, arena);
    }
}

bool pf_target_is_in(const pf_target *target, const char *group)
{
    for (size_t i = 0; i < target->groups.count; i++)
        if (pf_equal(target->groups.items[i], group))
            return true;
    return false;
}

void pf_jury_add_group(pf_jury *jury, const pf_runtimes *known, const char *group, pf_arena *arena)
{
    for (size_t i = 0; i < known->count; i++)
        for (size_t j = 0; j < known->items[i]->targets.count; j++)
            if (pf_target_is_in(&known->items[i]->targets.items[j], group))
                pf_jury_add(jury, &known->items[i]->targets.items[j], PF_GROUPED, arena);
}

static bool is_spared(const pf_runtime *runtime, const pf_jury *chosen)
{
    for (size_t i = 0; runtime->spared_by && i < chosen->jurors.count; i++)
        if (pf_equal(chosen->jurors.items[i].target->runtime->name, runtime->spared_by))
            return true;
    return false;
}

pf_jury pf_jury_seat(const pf_jury *chosen, const pf_runtimes *known, pf_arena *arena)
{
    pf_jury jury = {0};
    for (size_t i = 0; i < known->count; i++) {
        const pf_runtime *runtime = known->items[i];
        for (size_t j = 0; j < runtime->targets.count; j++) {
            const pf_target *target = &runtime->targets.items[j];
            const pf_juror *juror = pf_jury_find(chosen, target);
            if (juror || is_spared(runtime, chosen))
                PF_PUSH(
                    arena, &jury.jurors,
                    (pf_juror){.target = target, .standing = juror ? juror->standing : PF_SPARED});
        }
    }
    return jury;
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
    pf_text_add(&text, runtime->inferred ? " (inferred)" : "");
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
