#include "target/wording.h"

#include <inttypes.h>

static const char *layer_noun(size_t rank, size_t axis)
{
    static const char *const nouns[PF_MAX_AXES] = {"slice", "row", "column"};
    return rank == 1 ? "cell" : nouns[PF_MAX_AXES - rank + axis];
}

static void add_end(pf_text *text, const char *end, int64_t count)
{
    pf_text_add(text, end);
    if (count > 1)
        pf_text_format(text, " %" PRId64, count);
}

static void add_border(pf_text *text, const pf_axis_fault *fault, const char *noun)
{
    if (fault->leading > 0)
        add_end(text, "the first", fault->leading);
    if (fault->trailing > 0)
        add_end(text, fault->leading > 0 ? " and last" : "the last", fault->trailing);
    pf_text_format(text, " %s%s", noun, fault->leading + fault->trailing > 1 ? "s" : "");
}

const char *pf_wrong_cells(const pf_axis_fault *faults, size_t rank, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < rank; i++) {
        if (faults[i].outcome != PF_WRONG_VALUES)
            continue;
        if (faults[i].throughout)
            return "throughout";
        pf_text_add(&text, text.length == 0 ? "in " : " and ");
        add_border(&text, &faults[i], layer_noun(rank, i));
    }
    return pf_text_string(&text);
}

static void add_remainders(pf_text *text, const pf_axis_fault *fault, const char *name)
{
    if (fault->period == 0) {
        pf_text_format(text, "%s has certain sizes", name);
        return;
    }
    if (fault->period == 2) {
        pf_text_format(text, "%s is %s", name, fault->remainders == 1 ? "even" : "odd");
        return;
    }
    pf_text_format(text, "%s mod %" PRId64 " is ", name, fault->period);
    for (int remainder = 0; remainder < fault->period; remainder++) {
        if ((fault->remainders >> remainder & 1) == 0)
            continue;
        uint64_t later = fault->remainders >> remainder >> 1;
        bool one_more = (later & (later - 1)) == 0;
        pf_text_format(text, "%d%s", remainder, later == 0 ? "" : one_more ? " or " : ", ");
    }
}

const char *pf_faulty_sizes(const pf_axis_fault *faults, size_t rank, pf_outcome outcome,
                            pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < rank; i++) {
        if (faults[i].outcome != outcome)
            continue;
        if (faults[i].at_every_size)
            return NULL;
        pf_text_add(&text, text.length == 0 ? "when " : " or ");
        add_remainders(&text, &faults[i], pf_axis_name(rank, i));
    }
    return pf_text_string(&text);
}
