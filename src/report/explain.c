#include "report/explain.h"

#include <inttypes.h>
#include <stddef.h>

#include "legalise/diagnose.h"
#include "report/escape.h"
#include "report/picture.h"
#include "report/render.h"

enum {
    MAX_SUGGESTED_POOLS = 8
};

static bool is_named(const pf_site *site, const char *name)
{
    if (!name || pf_equal(pf_node_label(site->pool.node), name) ||
        (site->pool.output && pf_equal(site->pool.output->name, name)))
        return true;
    for (size_t i = 0; i < site->nodes.count; i++)
        if (pf_equal(pf_node_label(site->nodes.items[i]), name))
            return true;
    return false;
}

/* One field of each axis, such as ", kernel 3x3". Nothing if all have the usual value. */
static void add_field(const pf_intent *intent, const char *name, size_t offset, int64_t usual,
                      pf_text *text)
{
    int64_t values[PF_MAX_AXES];
    bool any = false;
    for (size_t i = 0; i < intent->rank; i++) {
        memcpy(&values[i], (const char *)&intent->axes[i] + offset, sizeof values[i]);
        any = any || values[i] != usual;
    }
    if (!any)
        return;
    pf_text_format(text, ", %s ", name);
    pf_text_add_ints(text, values, intent->rank, "x");
}

static void describe_intent(const pf_intent *intent, pf_text *text)
{
    static const char *const kinds[] = {"maximum", "average", "norm"};
    bool adaptive = pf_intent_is_adaptive(intent);
    pf_text_format(text, "%s%s", adaptive ? "adaptive " : "", kinds[intent->kind]);
    if (intent->kind == PF_LP)
        pf_text_format(text, ", p %g", intent->p);
    add_field(intent, "output", offsetof(pf_axis, adaptive), 0, text);
    add_field(intent, "kernel", offsetof(pf_axis, kernel), adaptive, text);
    add_field(intent, "stride", offsetof(pf_axis, stride), adaptive, text);
    add_field(intent, "dilation", offsetof(pf_axis, dilation), 1, text);
    add_field(intent, "begin pads", offsetof(pf_axis, pad_begin), 0, text);
    add_field(intent, "end pads", offsetof(pf_axis, pad_end), 0, text);
    pf_text_format(text, "%s%s%s%s", pf_intent_pads_same(intent) ? ", SAME pads" : "",
                   intent->ceil_mode ? ", ceil_mode" : "",
                   intent->count_include_pad ? ", count_include_pad" : "",
                   intent->indices != PF_INDICES_NONE ? ", with indices" : "");
    if (intent->divisor != 0)
        pf_text_format(text, ", divisor_override %" PRId64, intent->divisor);
}

static void add_heading(const pf_site *site, pf_text *text)
{
    const pf_node *node = site->pool.node;
    const char *scope = pf_scope_path(node->scope, text->arena);
    pf_text_add_escaped(text, scope);
    pf_text_add(text, *scope ? " > " : "");
    pf_text_add_escaped(text, pf_node_label(node));
    pf_text_add(text, ": ");
    if (site->origin == PF_ORIGIN_UNREADABLE) {
        pf_text_add(text, "cannot be drawn: ");
        pf_text_add_escaped(text, site->reason);
    } else {
        describe_intent(&site->pool.intent, text);
    }
    if (site->form)
        pf_text_format(text, "\n  poolfix wrote it in the form '%s'", site->form->name);
    if (site->guess) {
        pf_text_add(text, site->guessed ? "\n  a guess: " : "\n  for --guess: ");
        pf_text_add_escaped(text, site->guess);
    }
    pf_text_add(text, "\n");
}

static bool is_right(const pf_prediction *made)
{
    return made->outcome == PF_RIGHT;
}

static void add_findings(const pf_legaliser *legaliser, const pf_site *site,
                         const pf_choice *choice, pf_text *text)
{
    pf_diagnosis findings = pf_diagnose(legaliser, site, choice, text->arena);
    for (size_t i = 0; i < findings.count; i++) {
        const pf_finding *finding = &findings.items[i];
        pf_text_format(text, "  %s[%s]: ", pf_level_name(finding->level),
                       pf_code_name(finding->code));
        pf_text_add_escaped(text, finding->message);
        pf_render_details(finding, "    ", text);
        pf_text_add(text, "\n");
    }
    pf_targets right = pf_targets_where(&choice->proposal.before, is_right, text->arena);
    if (right.count == 0)
        return;
    pf_text_add(text, "  right on ");
    pf_text_add_escaped(text, pf_name_targets(&right, text->arena).label);
    pf_text_add(text, "\n");
}

static const char *describe_site(const pf_legaliser *legaliser, const pf_site *site,
                                 pf_arena *arena)
{
    pf_text text = {.arena = arena};
    add_heading(site, &text);
    if (site->origin == PF_ORIGIN_UNREADABLE)
        return pf_text_string(&text);
    pf_queries queries = pf_queries_of(&site->nodes, legaliser->targets, arena);
    pf_choice choice = pf_choose(legaliser, site, queries, arena);
    /* Where several nodes share the work, no one of them has the pool's windows. */
    bool one_node = choice.is_predicted && queries.items[0].op != PF_OP_NONE &&
                    (site->origin == PF_ORIGIN_PLAIN || site->origin == PF_ORIGIN_EXPORTER_PAD);
    pf_targets faulty =
        one_node ? pf_targets_where(&choice.proposal.before, pf_is_broken, arena) : (pf_targets){0};
    for (size_t i = 0; i < site->pool.intent.rank; i++) {
        pf_text_add(&text, "\n");
        pf_draw_axis(&site->pool, i, queries.items, faulty, &text);
    }
    pf_text_add(&text, "\n");
    if (!site->guess || site->guessed)
        add_findings(legaliser, site, &choice, &text);
    return pf_text_string(&text);
}

static bool fail_to_find(const pf_run *run, const char *node, pf_error *error)
{
    pf_text names = {.arena = run->arena};
    for (size_t i = 0; i < run->sites.count && i < MAX_SUGGESTED_POOLS; i++) {
        pf_text_add(&names, i == 0 ? "the pools are " : ", ");
        pf_text_add_escaped(&names, pf_node_label(run->sites.items[i]->pool.node));
    }
    if (run->sites.count > MAX_SUGGESTED_POOLS)
        pf_text_format(&names, " and %zu more", run->sites.count - MAX_SUGGESTED_POOLS);
    return PF_FAIL(error, POOLFIX_ERROR_USAGE, "%s: no pool is named '%s'; %s", run->model->name,
                   node, run->sites.count > 0 ? pf_text_string(&names) : "the model has none");
}

bool pf_explain_model(pf_run *run, const char *node, pf_text *text, pf_error *error)
{
    run->rehearsal = true;
    if (!pf_pass_select_targets(run, error) || !pf_pass_analyse(run, error) ||
        !pf_pass_admit_targets(run, error))
        return false;
    const pf_legaliser legaliser = pf_run_legaliser(run);
    pf_arena *scratch = pf_arena_child(run->arena);
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (is_named(site, node))
            pf_text_format(
                text, "%s\n",
                describe_site(&legaliser,
                              site->stand_in && !pf_has_computed_count(&site->stand_in->pool)
                                  ? site->stand_in
                                  : site,
                              scratch));
        pf_arena_reset(scratch);
    }
    if (text->length == 0 && node)
        return fail_to_find(run, node, error);
    pf_text_add(text, text->length > 0 ? pf_picture_legend : "The model has no pools.\n");
    return true;
}
