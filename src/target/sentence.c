#include "target/sentence.h"

#include <inttypes.h>

#define FACT_KEY(id, key, words) key,

static void add_test(pf_text *text, const pf_condition *condition)
{
    pf_text_add(text, condition->negated ? " not" : "");
    for (size_t i = 0; i < condition->choices.count; i++) {
        const pf_datum *choice = &condition->choices.items[i];
        pf_text_add(text, i == 0 ? " " : i + 1 < condition->choices.count ? ", " : " or ");
        if (choice->word)
            pf_text_add(text, choice->word);
        else
            pf_text_format(text, "%" PRId64, choice->number);
    }
    if (condition->least != INT64_MIN)
        pf_text_format(text, " from %" PRId64, condition->least);
    if (condition->most != INT64_MAX)
        pf_text_format(text, " up to %" PRId64, condition->most);
}

const char *pf_learnt_sentence(const pf_clause *clause, pf_arena *arena)
{
    static const char *const keys[] = {PF_FACTS(FACT_KEY)};
    static const char *const verbs[] = {[PF_FALLBACK] = "did not take",
                                        [PF_UNTRIED] = "ran only some of",
                                        [PF_WRONG_VALUES] = "miscomputed",
                                        [PF_WRONG_SHAPE] = "misshaped",
                                        [PF_REFUSED] = "refused"};
    if (clause->conditions.count == 0 &&
        (clause->outcome == PF_REFUSED || clause->outcome == PF_FALLBACK))
        return "lacks this operator";
    pf_text text = {.arena = arena};
    pf_text_format(&text, "%s the measured nodes", verbs[clause->outcome]);
    const char *link = "with";
    for (size_t i = 0; i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        const char *key = condition->quirk       ? condition->quirk->name
                          : condition->attribute ? condition->attribute
                                                 : keys[condition->fact];
        if (pf_equal(key, "on_data") && pf_condition_admits(condition, (pf_datum){.number = 1}))
            continue;
        pf_text_format(&text, " %s %s", link, key);
        add_test(&text, condition);
        link = "and";
    }
    return pf_text_string(&text);
}
