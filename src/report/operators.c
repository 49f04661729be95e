#include "report/operators.h"

#include "base/spelling.h"
#include "mend/mend.h"
#include "op/schema.h"
#include "report/document.h"
#include "report/escape.h"
#include "report/showcase.h"
#include "report/targets.h"

enum {
    VERSIONS_WIDTH = 14,
    OPERATOR_WIDTH = 27,
};

/* Neighbouring releases of one runtime. */
typedef struct column {
    const pf_target *first, *last;
} column;

typedef struct table {
    const pf_options *options;
    PF_VECTOR(column) columns;
    PF_VECTOR(pf_operator_nodes) rows;
    pf_showcase *showcase; /* NULL in an overview */
    pf_arena *arena;
} table;

static void add_columns(table *whole, const pf_runtime *runtime)
{
    const pf_target_set *chosen = &whole->options->targets;
    bool is_open = false;
    for (size_t i = 0; i < runtime->targets.count; i++) {
        const pf_target *target = &runtime->targets.items[i];
        bool is_chosen = chosen->members.count == 0 || pf_target_set_find(chosen, target);
        if (is_chosen && is_open)
            whole->columns.items[whole->columns.count - 1].last = target;
        else if (is_chosen)
            PF_PUSH(whole->arena, &whole->columns, (column){target, target});
        is_open = is_chosen;
    }
}

static bool add_rows(table *whole, const char *op_type, pf_error *error)
{
    pf_suggestion found = pf_suggest_for(pf_or_empty(op_type));
    for (size_t i = 0; pf_standard_schema_at(i); i++) {
        const char *name = pf_standard_schema_at(i)->name;
        if (i > 0 && pf_equal(name, pf_standard_schema_at(i - 1)->name))
            continue;
        pf_suggest(&found, name);
        if (!op_type || pf_equal(op_type, name))
            PF_PUSH(whole->arena, &whole->rows, pf_nodes_of_operator(name));
    }
    return whole->rows.count > 0 ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "ONNX has no operator '%.200s'%s", op_type,
                   found.nearest ? pf_format(whole->arena, "; did you mean %s?", found.nearest)
                                 : "");
}

static size_t release_count(column releases)
{
    return (size_t)(releases.last - releases.first) + 1;
}

static const char *versions_text(const pf_target *first, const pf_target *last, pf_arena *arena)
{
    const pf_versions versions = {first->versions.first, last->versions.last};
    bool is_any = versions.first == 0 && versions.last == PF_NEWEST;
    return is_any ? "all" : pf_versions_text(versions, arena);
}

/* A release that was never run is taken to behave like its neighbour. */
static const char *release_evidence(const pf_target *target)
{
    const pf_runtime *runtime = target->runtime;
    bool was_run = runtime->measured.count == 0;
    for (size_t i = 0; i < runtime->measured.count; i++)
        was_run = was_run || (target->versions.first <= runtime->measured.items[i] &&
                              runtime->measured.items[i] <= target->versions.last);
    return was_run && !target->inferred ? pf_evidence_name(runtime) : "inferred";
}

/* The end of the run of equal releases that starts at `first`. */
static size_t end_of_run(const pf_support *support, size_t first, column releases)
{
    size_t end = first + 1;
    while (end < release_count(releases) &&
           memcmp(&support->releases[end], &support->releases[first], sizeof *support->releases) ==
               0)
        end++;
    return end;
}

static pf_words type_names(uint32_t types, pf_arena *arena)
{
    pf_words names = {0};
    for (int32_t type = 1; type < PF_SUPPORT_TYPES; type++)
        if (types >> type & 1)
            PF_PUSH(arena, &names, pf_element_name(type));
    return names;
}

static const char *outcome_name(const pf_known_fault *fault)
{
    static const char *const names[] = {[PF_FALLBACK] = "fallback",
                                        [PF_WRONG_VALUES] = "wrong-values",
                                        [PF_WRONG_SHAPE] = "wrong-shape",
                                        [PF_REFUSED] = "refused"};
    const char *name = names[fault->clause ? fault->clause->outcome : PF_REFUSED];
    return name ? name : "other-windows";
}

/* Those for this operator in particular. */
static pf_mends own_mends(const table *whole, const char *op_type)
{
    const pf_mends *all = pf_mends_of_operator(op_type, &whole->options->rules, whole->arena);
    pf_mends own = {0};
    for (size_t i = 0; i < all->count; i++)
        if (!pf_equal(all->items[i]->op_types, "*"))
            PF_PUSH(whole->arena, &own, all->items[i]);
    return own;
}

/* ---- JSON ---- */

static void add_column_json(pf_json object, column releases)
{
    const pf_runtime *runtime = releases.first->runtime;
    pf_json_string(object, "name", runtime->name);
    pf_json_string(object, "title", runtime->title);
    pf_json_string(object, "evidence", pf_evidence_name(runtime));
    pf_json list = pf_json_array(object, "releases");
    for (const pf_target *target = releases.first; target <= releases.last; target++) {
        pf_json release = pf_json_object(list, NULL);
        pf_json_string(release, "id", target->id);
        pf_json_string(release, "versions", versions_text(target, target, object.arena));
        pf_json_string(release, "evidence", release_evidence(target));
    }
}

static void add_runs_json(pf_json list, const pf_support *support, column releases)
{
    for (size_t first = 0, end; first < release_count(releases); first = end) {
        end = end_of_run(support, first, releases);
        pf_json run = pf_json_object(list, NULL);
        pf_json_string(run, "versions",
                       versions_text(releases.first + first, releases.first + end - 1, list.arena));
        pf_json_string(run, "status", pf_support_word(support->releases[first].level));
        pf_json types = pf_json_object(run, "types");
        for (pf_support_level level = 0; level < PF_SUPPORT_LEVEL_COUNT; level++) {
            const pf_words names = type_names(support->releases[first].types[level], list.arena);
            if (names.count > 0)
                pf_json_strings(types, pf_support_word(level), &names);
        }
    }
}

static void add_fault_json(pf_json object, const pf_known_fault *fault, pf_showcase *showcase)
{
    pf_json_string(object, "says", fault->says);
    if (!showcase)
        return;
    const pf_exhibit exhibit = pf_exhibit_for(showcase, fault);
    pf_json_string(object, "versions", versions_text(fault->first, fault->last, object.arena));
    pf_json_string(object, "outcome", outcome_name(fault));
    pf_json_string(object, "when", fault->when);
    pf_json_string(object, "example", exhibit.example);
    pf_json_string(object, "tried_on", exhibit.example ? fault->last->id : NULL);
    if (exhibit.example)
        pf_json_bool(object, "mended", exhibit.is_mended);
    else
        pf_json_string(object, "mended", NULL);
    pf_json_string(object, "fix", exhibit.fix);
}

static void add_cell_json(pf_json object, const table *whole, const pf_operator_nodes *nodes,
                          column releases)
{
    const pf_support support = pf_support_of(nodes, releases.first, releases.last, whole->arena);
    pf_json levels = pf_json_array(object, "releases");
    for (size_t i = 0; i < release_count(releases); i++)
        pf_json_string(levels, NULL, pf_support_word(support.releases[i].level));
    if (whole->showcase)
        add_runs_json(pf_json_array(object, "runs"), &support, releases);
    pf_json faults = pf_json_array(object, "faults");
    for (size_t i = 0; i < support.faults.count; i++)
        add_fault_json(pf_json_object(faults, NULL), &support.faults.items[i], whole->showcase);
}

static void add_row_json(pf_json object, const table *whole, const pf_operator_nodes *nodes)
{
    pf_json_string(object, "name", nodes->name);
    pf_json cells = pf_json_array(object, "runtimes"), list = pf_json_array(object, "mends");
    for (size_t i = 0; i < whole->columns.count; i++)
        add_cell_json(pf_json_object(cells, NULL), whole, nodes, whole->columns.items[i]);
    const pf_mends mends = own_mends(whole, nodes->name);
    for (size_t i = 0; i < mends.count; i++) {
        pf_json mend = pf_json_object(list, NULL);
        pf_json_string(mend, "name", mends.items[i]->name);
        pf_json_string(mend, "writes", mends.items[i]->writes);
    }
}

static const char *as_json(const table *whole, pf_renderer *renderer)
{
    pf_json root = pf_json_root(renderer), statuses = pf_json_object(root, "statuses");
    for (pf_support_level level = 0; level < PF_SUPPORT_LEVEL_COUNT; level++)
        pf_json_string(statuses, pf_support_word(level), pf_support_meaning(level));
    pf_json columns = pf_json_array(root, "runtimes"), rows = pf_json_array(root, "operators");
    for (size_t i = 0; i < whole->columns.count; i++)
        add_column_json(pf_json_object(columns, NULL), whole->columns.items[i]);
    for (size_t i = 0; i < whole->rows.count; i++)
        add_row_json(pf_json_object(rows, NULL), whole, &whole->rows.items[i]);
    return pf_json_text(renderer);
}

/* ---- Text ---- */

/* `versions` is "" on the lines that go on from another. */
static void add_line(pf_text *text, const char *versions, const char *heading, const char *words)
{
    for (const char *line = words; line; line = strchr(line, '\n'), line += line != NULL) {
        pf_text_format(text, "  %-*s %s", VERSIONS_WIDTH, versions, line == words ? heading : "  ");
        line += strspn(line, " ");
        pf_text_add_escaped(text, pf_format(text->arena, "%.*s", (int)strcspn(line, "\n"), line));
        pf_text_add(text, "\n");
    }
}

static void add_run_text(pf_text *text, const pf_release_support *release, const char *versions)
{
    add_line(text, versions, "", pf_support_meaning(release->level));
    for (pf_support_level level = 0; level < PF_SUPPORT_LEVEL_COUNT; level++) {
        const pf_words names = type_names(release->types[level], text->arena);
        pf_text list = {.arena = text->arena};
        for (size_t i = 0; i < names.count; i++)
            pf_text_format(&list, "%s%s", i > 0 ? " " : "", names.items[i]);
        add_line(text, "", pf_format(text->arena, "  %s: ", pf_support_meaning(level)), list.bytes);
    }
}

static void add_fault_text(pf_text *text, const pf_known_fault *fault, pf_showcase *showcase)
{
    const pf_exhibit exhibit = pf_exhibit_for(showcase, fault);
    add_line(text, versions_text(fault->first, fault->last, text->arena), "it ", fault->says);
    add_line(text, "", "  when: ", fault->when);
    add_line(text, "", "  example: ", exhibit.example);
    if (exhibit.example)
        add_line(text, "", exhibit.is_mended ? "  mended: " : "  not mended: ",
                 exhibit.fix ? exhibit.fix : "no mend avoids it");
}

static void add_cell_text(pf_text *text, const table *whole, column releases)
{
    const pf_runtime *runtime = releases.first->runtime;
    const pf_support support =
        pf_support_of(whole->rows.items, releases.first, releases.last, whole->arena);
    pf_text_format(text, "%s on ", whole->rows.items->name);
    pf_text_add_escaped(text, runtime->name);
    pf_text_format(text, " (%s)\n", pf_evidence_name(runtime));
    for (size_t first = 0, end; first < release_count(releases); first = end) {
        end = end_of_run(&support, first, releases);
        add_run_text(text, &support.releases[first],
                     versions_text(releases.first + first, releases.first + end - 1, text->arena));
    }
    for (size_t i = 0; i < support.faults.count; i++)
        add_fault_text(text, &support.faults.items[i], whole->showcase);
    pf_text_add(text, "\n");
}

static void add_operator_text(pf_text *text, const table *whole)
{
    for (size_t i = 0; i < whole->columns.count; i++)
        add_cell_text(text, whole, whole->columns.items[i]);
    const pf_mends mends = own_mends(whole, whole->rows.items->name);
    pf_text_format(text, "%s has %s\n", whole->rows.items->name,
                   mends.count > 0 ? "these mends:" : "no mend of its own.");
    for (size_t i = 0; i < mends.count; i++) {
        pf_text_add_escaped(
            text, pf_format(text->arena, "  %s: %s", mends.items[i]->name, mends.items[i]->writes));
        pf_text_add(text, "\n");
    }
}

static void add_overview_text(pf_text *text, const table *whole)
{
    static const char signs[PF_SUPPORT_LEVEL_COUNT + 1] = "+~!c?wx";
    const column *columns = whole->columns.items;
    for (size_t i = 0; i < whole->columns.count; i++) {
        pf_text_format(text, "%*s", OPERATOR_WIDTH, "");
        for (size_t before = 0; before < i; before++)
            pf_text_add(text, " |");
        pf_text_add_escaped(text, pf_format(text->arena, " %s (%s)", columns[i].last->id,
                                            release_evidence(columns[i].last)));
        pf_text_add(text, "\n");
    }
    for (size_t row = 0; row < whole->rows.count; row++) {
        const pf_operator_nodes *nodes = &whole->rows.items[row];
        pf_text_format(text, "%-*s", OPERATOR_WIDTH, nodes->name);
        for (size_t i = 0; i < whole->columns.count; i++) {
            const pf_target *newest = columns[i].last;
            pf_text_format(
                text, " %c",
                signs[pf_support_of(nodes, newest, newest, text->arena).releases->level]);
        }
        pf_text_add(text, "\n");
    }
    for (pf_support_level level = 0; level < PF_SUPPORT_LEVEL_COUNT; level++)
        pf_text_format(text, "%s%c %s", level > 0 ? "   " : "\n", signs[level],
                       pf_support_meaning(level));
    pf_text_add(text, "\n");
}

const char *pf_describe_operators(const char *op_type, const pf_options *options,
                                  poolfix_format format, pf_renderer *renderer, pf_error *error)
{
    table whole = {.options = options, .arena = renderer->arena};
    if (!add_rows(&whole, op_type, error))
        return NULL;
    for (size_t i = 0; i < options->runtimes.count; i++)
        add_columns(&whole, options->runtimes.items[i]);
    whole.showcase = op_type ? pf_showcase_of(whole.rows.items, options, whole.arena) : NULL;
    if (format == POOLFIX_FORMAT_JSON)
        return as_json(&whole, renderer);
    pf_text text = {.arena = whole.arena};
    (op_type ? add_operator_text : add_overview_text)(&text, &whole);
    return pf_text_string(&text);
}
