/* What `poolfix targets` prints. The table's strings are plain ASCII, with nothing to escape. */
#include "base/vector.h"
#include "target/runtimes.h"

enum {
    LINE_WIDTH = 100,
    VERSIONS_WIDTH = 14,
};

static const char *versions(pf_version first, pf_version last, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    pf_text_add_versions(&text, first, last);
    return pf_text_string(&text);
}

static const char *version(pf_version only, pf_arena *arena)
{
    return versions(only, only, arena);
}

static bool is_measured(const pf_runtime *runtime, pf_version wanted)
{
    for (size_t i = 0; i < runtime->measured_count; i++)
        if (runtime->measured[i] == wanted)
            return true;
    return false;
}

/* An era's last version bounds the minor numbers that its major version reached. */
static pf_version next_version(const pf_era *era, pf_version after, const pf_runtime *runtime)
{
    pf_version major = after / PF_MINORS;
    for (size_t i = 0; i < runtime->measured_count; i++)
        if (runtime->measured[i] > after && runtime->measured[i] / PF_MINORS == major)
            return after + 1;
    return era->last / PF_MINORS == major ? after + 1 : PF_VERSION(major + 1, 0);
}

typedef PF_VECTOR(const char *) word_list;

static word_list measured_versions(const pf_runtime *runtime, pf_arena *arena)
{
    word_list list = {0};
    for (size_t i = 0; i < runtime->measured_count; i++)
        PF_PUSH(arena, &list, version(runtime->measured[i], arena));
    return list;
}

/* The gaps between measured versions, and all that comes after them. */
static word_list inferred_versions(const pf_runtime *runtime, pf_arena *arena)
{
    word_list list = {0};
    pf_version newest = runtime->measured[runtime->measured_count - 1];
    for (size_t i = 0; i < runtime->era_count; i++) {
        const pf_era *era = &runtime->eras[i];
        for (pf_version v = era->first; v <= era->last && v < newest;
             v = next_version(era, v, runtime))
            if (!is_measured(runtime, v))
                PF_PUSH(arena, &list, version(v, arena));
    }
    PF_PUSH(arena, &list, versions(newest + 1, PF_NEWEST, arena));
    return list;
}

static void add_wrapped(pf_text *text, const char *heading, word_list words)
{
    size_t line_start = text->length;
    pf_text_format(text, "  %-*s", VERSIONS_WIDTH, heading);
    for (size_t i = 0; i < words.count; i++) {
        if (text->length - line_start + strlen(words.items[i]) + 2 > LINE_WIDTH) {
            line_start = text->length + 1;
            pf_text_format(text, "\n  %*s", VERSIONS_WIDTH, "");
        }
        pf_text_format(text, " %s%s", words.items[i], i + 1 < words.count ? "," : "\n");
    }
}

static bool same_limits(const pf_era *left, const pf_era *right)
{
    return left->opset == right->opset && left->ir_version == right->ir_version;
}

static void add_limits(pf_text *text, const pf_runtime *runtime)
{
    for (size_t i = 0; i < runtime->era_count; i++) {
        const pf_era *from = &runtime->eras[i];
        while (i + 1 < runtime->era_count && same_limits(from, &runtime->eras[i + 1]))
            i++;
        if (from->opset != PF_ANY)
            pf_text_format(text, "  %-*s loads up to opset %d and IR version %d\n", VERSIONS_WIDTH,
                           versions(from->first, runtime->eras[i].last, text->arena), from->opset,
                           from->ir_version);
    }
}

static void add_runtime_text(pf_text *text, const pf_runtime *runtime)
{
    pf_arena *arena = text->arena;
    pf_text_format(text, "%s: %s%s\n", runtime->name, runtime->title,
                   runtime->by_default ? " (default)" : "");
    add_wrapped(text, "measured", measured_versions(runtime, arena));
    add_wrapped(text, "inferred", inferred_versions(runtime, arena));
    for (size_t i = 0; i < runtime->quirk_count; i++) {
        const pf_quirk_range *range = &runtime->quirks[i];
        pf_text_format(text, "  %-*s %s\n", VERSIONS_WIDTH,
                       versions(range->first, range->last, arena),
                       pf_quirk_description(range->quirk));
    }
    add_limits(text, runtime);
    pf_text_add(text, "\n");
}

const char *pf_targets_as_text(pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < pf_runtime_count(); i++)
        add_runtime_text(&text, pf_runtime_at(i));
    pf_text_add(&text, "An inferred version is taken to behave like its measured neighbour.\n"
                       "Choose with --target NAME, NAME@VERSION, NAME@FIRST-LAST, NAME@FIRST+ "
                       "or all.\n");
    return pf_text_string(&text);
}

static void add_json_list(pf_text *text, const char *key, word_list words)
{
    pf_text_format(text, "      \"%s\": [", key);
    for (size_t i = 0; i < words.count; i++)
        pf_text_format(text, "%s\"%s\"", i > 0 ? ", " : "", words.items[i]);
    pf_text_add(text, "],\n");
}

static const char *json_limit(int32_t limit, pf_arena *arena)
{
    return limit == PF_ANY ? "null" : pf_format(arena, "%d", limit);
}

static void add_runtime_json(pf_text *text, const pf_runtime *runtime)
{
    pf_arena *arena = text->arena;
    pf_text_format(text, "    {\n      \"name\": \"%s\",\n      \"title\": \"%s\",\n",
                   runtime->name, runtime->title);
    pf_text_format(text, "      \"default\": %s,\n", runtime->by_default ? "true" : "false");
    add_json_list(text, "measured", measured_versions(runtime, arena));
    add_json_list(text, "inferred", inferred_versions(runtime, arena));
    pf_text_add(text, "      \"targets\": [");
    for (size_t i = 0; i < runtime->era_count; i++)
        pf_text_format(text,
                       "%s\n        {\"id\": \"%s\", \"max_opset\": %s, \"max_ir_version\": %s}",
                       i > 0 ? "," : "", pf_target_id(pf_runtime_first_target(runtime) + i, arena),
                       json_limit(runtime->eras[i].opset, arena),
                       json_limit(runtime->eras[i].ir_version, arena));
    pf_text_add(text, "\n      ],\n      \"quirks\": [");
    for (size_t i = 0; i < runtime->quirk_count; i++) {
        const pf_quirk_range *range = &runtime->quirks[i];
        pf_text_format(text, "%s\n        {\"versions\": \"%s\", \"description\": \"%s\"}",
                       i > 0 ? "," : "", versions(range->first, range->last, arena),
                       pf_quirk_description(range->quirk));
    }
    pf_text_add(text, "\n      ]\n    }");
}

const char *pf_targets_as_json(pf_arena *arena)
{
    pf_text text = {.arena = arena};
    pf_text_add(&text, "{\n  \"runtimes\": [\n");
    for (size_t i = 0; i < pf_runtime_count(); i++) {
        pf_text_add(&text, i > 0 ? ",\n" : "");
        add_runtime_json(&text, pf_runtime_at(i));
    }
    pf_text_add(&text, "\n  ]\n}\n");
    return pf_text_string(&text);
}
