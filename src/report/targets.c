#include "report/targets.h"

#include <inttypes.h>

#include "report/document.h"
#include "report/escape.h"

enum {
    LINE_WIDTH = 100,
    VERSIONS_WIDTH = 14,
    MAX_NAMED = 5, /* operators in one line */
};

typedef struct quirk {
    const char *versions, *description;
} quirk;
typedef PF_VECTOR(quirk) quirks;

static bool is_inferred(const pf_runtime *runtime)
{
    return runtime->targets.items[runtime->targets.count - 1].inferred;
}

static pf_words measured_versions(const pf_runtime *runtime, pf_arena *arena)
{
    pf_words list = {0};
    for (size_t i = 0; i < runtime->measured.count; i++)
        PF_PUSH(arena, &list, pf_version_text(runtime->measured.items[i], arena));
    return list;
}

/* The gaps between the measured versions of one major version, and all that comes after them. */
static pf_words inferred_versions(const pf_runtime *runtime, pf_arena *arena)
{
    pf_words list = {0};
    const pf_version *measured = runtime->measured.items;
    pf_versions later = {runtime->targets.items[0].versions.first,
                         runtime->targets.items[runtime->targets.count - 1].versions.last};
    for (size_t i = 0; i < runtime->measured.count; i++) {
        for (; later.first / PF_MINORS == measured[i] / PF_MINORS && later.first < measured[i];
             later.first++)
            PF_PUSH(arena, &list, pf_version_text(later.first, arena));
        later.first = measured[i] + 1;
    }
    if (later.first <= later.last && (is_inferred(runtime) || runtime->measured.count > 0))
        PF_PUSH(arena, &list, pf_versions_text(later, arena));
    return list;
}

static void add_quirk(quirks *list, const char *versions, const char *description, pf_arena *arena)
{
    const quirk *last = list->count > 0 ? &list->items[list->count - 1] : NULL;
    if (!last || !pf_equal(last->versions, versions) || !pf_equal(last->description, description))
        PF_PUSH(arena, list, (quirk){versions, description});
}

static const char *name_operators(const char *operators, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    size_t count = 0;
    for (const char *name = operators; *(name += strspn(name, " ")); name += strcspn(name, " "))
        if (count++ < MAX_NAMED)
            pf_text_format(&text, "%s%.*s", count > 1 ? ", " : "", (int)strcspn(name, " "), name);
    if (count > MAX_NAMED)
        pf_text_format(&text, " and %zu more", count - MAX_NAMED);
    return pf_text_string(&text);
}

/* A clause's sentence is for a report about a node. Here no node tells what "this" is. */
static const char *standing_alone(const pf_clause *clause, pf_arena *arena)
{
    static const char phrase[] = "this operator";
    const char *says = clause->says, *names = name_operators(clause->operators, arena);
    const char *place = strstr(says, phrase);
    if (pf_equal(names, "*"))
        return says;
    if (place)
        return pf_format(arena, "%.*s%s%s", (int)(place - says), says, names,
                         place + strlen(phrase));
    bool points = strstr(says, " this ") || strstr(says, " these ");
    return points ? pf_format(arena, "%s (%s)", says, names) : says;
}

static quirks quirks_of(const pf_runtime *runtime, pf_arena *arena)
{
    static const char *const verbs[] = {[PF_FALLBACK] = "leaves to the CPU",
                                        [PF_UNTRIED] = "may not run",
                                        [PF_WRONG_VALUES] = "miscomputes",
                                        [PF_WRONG_SHAPE] = "misshapes",
                                        [PF_REFUSED] = "refuses"};
    quirks list = {0};
    const pf_clauses clauses = pf_all_clauses(runtime, arena);
    for (size_t i = 0; i < clauses.count; i++) {
        const pf_clause *clause = clauses.items[i];
        if (clause->is_learnt) /* there are hundreds, which `explain OPERATOR` shows */
            continue;
        pf_versions range = clause->versions;
        range.first = range.first > 0 ? range.first : runtime->targets.items[0].versions.first;
        const char *versions = range.first > 0 ? pf_versions_text(range, arena) : "all";
        if (clause->says) {
            add_quirk(&list, versions, standing_alone(clause, arena), arena);
            continue;
        }
        if (clause->outcome != PF_RIGHT)
            add_quirk(&list, versions,
                      pf_format(arena, "%s %s%s", verbs[clause->outcome],
                                clause->conditions.count > 0 ? "some " : "",
                                name_operators(clause->operators, arena)),
                      arena);
        for (pf_behaviour behaviour = 0; behaviour < PF_BEHAVIOUR_COUNT; behaviour++)
            if (pf_has(clause->behaviours, behaviour))
                add_quirk(&list, versions, pf_behaviour_description(behaviour), arena);
    }
    return list;
}

static void add_wrapped(pf_text *text, const char *heading, pf_words words)
{
    size_t line_start = text->length;
    if (words.count > 0)
        pf_text_format(text, "  %-*s", VERSIONS_WIDTH, heading);
    for (size_t i = 0; i < words.count; i++) {
        if (text->length - line_start + strlen(words.items[i]) + 2 > LINE_WIDTH) {
            line_start = text->length + 1;
            pf_text_format(text, "\n  %*s", VERSIONS_WIDTH, "");
        }
        pf_text_format(text, " %s%s", words.items[i], i + 1 < words.count ? "," : "\n");
    }
}

static void add_limits(pf_text *text, const pf_runtime *runtime)
{
    const pf_target *targets = runtime->targets.items;
    for (size_t i = 0; i < runtime->targets.count; i++) {
        const pf_target *from = &targets[i];
        while (i + 1 < runtime->targets.count && from->opset.most == targets[i + 1].opset.most &&
               from->ir_version.most == targets[i + 1].ir_version.most)
            i++;
        if (from->opset.most == PF_NEWEST)
            continue;
        pf_text_format(
            text, "  %-*s loads up to opset %" PRId64, VERSIONS_WIDTH,
            pf_versions_text((pf_versions){from->versions.first, targets[i].versions.last},
                             text->arena),
            from->opset.most);
        if (from->ir_version.most != PF_NEWEST)
            pf_text_format(text, " and IR version %" PRId64, from->ir_version.most);
        pf_text_add(text, "\n");
    }
}

const char *pf_evidence_name(const pf_runtime *runtime)
{
    return is_inferred(runtime) ? "inferred" : runtime->simulated ? "simulated" : "measured";
}

static bool is_default(const pf_runtime *runtime)
{
    return pf_target_is_in(&runtime->targets.items[0], "default");
}

static void add_runtime_text(pf_text *text, const pf_runtime *runtime)
{
    pf_arena *arena = text->arena;
    pf_text_add_escaped(text, pf_format(arena, "%s: %s", runtime->name, runtime->title));
    pf_text_add(text, is_default(runtime)    ? " (default)\n"
                      : is_inferred(runtime) ? " (inferred, not measured)\n"
                      : runtime->simulated   ? " (simulated)\n"
                                             : "\n");
    add_wrapped(text, "measured", measured_versions(runtime, arena));
    add_wrapped(text, "inferred", inferred_versions(runtime, arena));
    const quirks list = quirks_of(runtime, arena);
    for (size_t i = 0; i < list.count; i++) {
        pf_text_format(text, "  %-*s ", VERSIONS_WIDTH, list.items[i].versions);
        pf_text_add_escaped(text, list.items[i].description);
        pf_text_add(text, "\n");
    }
    add_limits(text, runtime);
    pf_text_add(text, "\n");
}

const char *pf_targets_as_text(const pf_runtimes *runtimes, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < runtimes->count; i++)
        add_runtime_text(&text, runtimes->items[i]);
    pf_text_add(&text, "An inferred version is taken to behave like its measured neighbour.\n"
                       "Choose with --target NAME, NAME@VERSION, NAME@FIRST-LAST, NAME@FIRST+, "
                       "FILE.json or all.\n");
    return pf_text_string(&text);
}

static void add_json_limit(pf_json target, const char *key, pf_limit limit)
{
    if (limit.most == PF_NEWEST)
        pf_json_string(target, key, NULL);
    else
        pf_json_count(target, key, (size_t)limit.most);
}

static void add_runtime_json(pf_json object, const pf_runtime *runtime)
{
    const pf_words measured = measured_versions(runtime, object.arena),
                   inferred = inferred_versions(runtime, object.arena);
    pf_json_string(object, "name", runtime->name);
    pf_json_string(object, "title", runtime->title);
    pf_json_bool(object, "default", is_default(runtime));
    pf_json_string(object, "evidence", pf_evidence_name(runtime));
    pf_json_strings(object, "measured", &measured);
    pf_json_strings(object, "inferred", &inferred);
    pf_json targets = pf_json_array(object, "targets"), listed = pf_json_array(object, "quirks");
    for (size_t i = 0; i < runtime->targets.count; i++) {
        pf_json target = pf_json_object(targets, NULL);
        pf_json_string(target, "id", runtime->targets.items[i].id);
        add_json_limit(target, "max_opset", runtime->targets.items[i].opset);
        add_json_limit(target, "max_ir_version", runtime->targets.items[i].ir_version);
    }
    const quirks list = quirks_of(runtime, object.arena);
    for (size_t i = 0; i < list.count; i++) {
        pf_json one = pf_json_object(listed, NULL);
        pf_json_string(one, "versions", list.items[i].versions);
        pf_json_string(one, "description", list.items[i].description);
    }
}

const char *pf_targets_as_json(const pf_runtimes *runtimes, pf_renderer *renderer)
{
    pf_json list = pf_json_array(pf_json_root(renderer), "runtimes");
    for (size_t i = 0; i < runtimes->count; i++)
        add_runtime_json(pf_json_object(list, NULL), runtimes->items[i]);
    return pf_json_text(renderer);
}
