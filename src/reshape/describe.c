/* Sizes and repairs as text. */
#include <inttypes.h>

#include "reshape/plan.h"
#include "table/table.h"

static void add_dim(const pf_plan *plan, pf_text *text, pf_dim dim, bool is_factor);

static void add_symbol(const pf_plan *plan, pf_text *text, const pf_term *term)
{
    const pf_quantity *quantity = pf_quantity_of(plan, term);
    if (!quantity || !quantity->value)
        pf_text_add(text, "?");
    else if (quantity->name)
        pf_text_add(text, quantity->name);
    else
        pf_text_format(text, "%s[%zu]", quantity->value->name, quantity->axis);
}

static void add_term(const pf_plan *plan, pf_text *text, const pf_term *term, bool is_factor)
{
    static const char *const openers[] = {[PF_TERM_MIN] = "min(", [PF_TERM_MAX] = "max("};
    static const char *const joiners[] = {[PF_TERM_SUM] = "+",
                                          [PF_TERM_PRODUCT] = "*",
                                          [PF_TERM_QUOTIENT] = "/",
                                          [PF_TERM_MIN] = ",",
                                          [PF_TERM_MAX] = ","};
    if (term->kind == PF_TERM_SYMBOL) {
        add_symbol(plan, text, term);
        return;
    }
    const char *opener = openers[term->kind];
    opener = opener ? opener : is_factor && term->kind != PF_TERM_PRODUCT ? "(" : "";
    pf_text_add(text, opener);
    for (size_t i = 0; i < term->count; i++) {
        bool has_sign = term->kind == PF_TERM_SUM && term->operands[i].scale < 0;
        pf_text_add(text, i > 0 && !has_sign ? joiners[term->kind] : "");
        add_dim(plan, text, term->operands[i],
                term->kind == PF_TERM_PRODUCT || term->kind == PF_TERM_QUOTIENT);
    }
    pf_text_add(text, *opener ? ")" : "");
}

static void add_dim(const pf_plan *plan, pf_text *text, pf_dim dim, bool is_factor)
{
    if (!dim.term) {
        pf_text_format(text, "%" PRId64, dim.offset);
        return;
    }
    bool bracketed = is_factor && (dim.offset != 0 || dim.scale != 1);
    pf_text_add(text, bracketed ? "(" : "");
    if (dim.scale == -1)
        pf_text_add(text, "-");
    else if (dim.scale != 1)
        pf_text_format(text, "%" PRId64 "*", dim.scale);
    add_term(plan, text, dim.term, dim.scale != 1 || (is_factor && !bracketed));
    if (dim.offset != 0)
        pf_text_format(text, "%+" PRId64, dim.offset);
    pf_text_add(text, bracketed ? ")" : "");
}

const char *pf_dim_text(const pf_plan *plan, pf_dim dim)
{
    pf_text text = {.arena = plan->algebra.arena};
    add_dim(plan, &text, dim, false);
    return pf_text_string(&text);
}

const char *pf_list_text(const pf_plan *plan, const pf_list *list)
{
    pf_text text = {.arena = plan->algebra.arena};
    pf_text_add(&text, "[");
    for (size_t i = 0; i < list->count; i++) {
        pf_text_add(&text, i > 0 ? "," : "");
        add_dim(plan, &text, list->items[i], false);
    }
    pf_text_add(&text, "]");
    return pf_text_string(&text);
}

static void add_intent(pf_text *text, const pf_intent *intent)
{
    if (!pf_intent_is_adaptive(intent)) {
        pf_text_add(text, "auto_pad=SAME_UPPER");
        return;
    }
    pf_text_add(text, "an adaptive pool to ");
    for (size_t i = 0; i < intent->rank; i++) {
        pf_text_add(text, i > 0 ? "x" : "");
        if (intent->axes[i].adaptive > 0)
            pf_text_format(text, "%" PRId64, intent->axes[i].adaptive);
        else
            pf_text_add(text, "?");
    }
}

const char *pf_repair_text(const pf_plan *plan, const pf_repair *repair)
{
    pf_text text = {.arena = plan->algebra.arena};
    if (repair->site)
        add_intent(&text, &repair->intent);
    for (size_t i = 0; i < repair->edits.count; i++) {
        const pf_edit *edit = repair->edits.items[i];
        if (edit->kind == PF_EDIT_TABLE) {
            pf_text_format(&text, "%srebuild it for %s as %s", i > 0 ? ", " : "",
                           pf_list_text(plan, &edit->now), edit->table->kind);
            continue;
        }
        pf_text_format(&text, "%s%s", i > 0 ? ", " : "", edit->role);
        pf_text_add(&text, edit->kind == PF_EDIT_EXPAND       ? " expanded to "
                           : edit->kind == PF_EDIT_RECIPROCAL ? "=1/"
                                                              : "=");
        if (!pf_edit_is_one_number(edit))
            pf_text_add(&text, pf_list_text(plan, &edit->now));
        else
            add_dim(plan, &text, edit->now.items[0], edit->kind == PF_EDIT_RECIPROCAL);
    }
    return text.length > 0 ? text.bytes : "leave it as it is";
}
