/* Passing requests back through the steps, and tallying the answers. */
#include <inttypes.h>
#include <math.h>

#include "prove/evaluator.h"

enum {
    MAX_NESTING = 256 /* keeps within a thread's small stack */
};

const char *pf_box_name(const pf_box *box, size_t rank, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < rank; i++)
        pf_text_format(&text, "%c%" PRId64, i == 0 ? '[' : ',', box->along[i].first);
    pf_text_add(&text, "]");
    return pf_text_string(&text);
}

pf_tally pf_tally_start(pf_kind kind, double p, bool numeric)
{
    return (pf_tally){
        .kind = kind, .p = p, .numeric = numeric, .constant = kind == PF_MAX ? -INFINITY : 0};
}

double pf_tally_number(const pf_tally *tally)
{
    return tally->kind == PF_LP ? pow(tally->constant, 1 / tally->p) : tally->constant;
}

bool pf_spend(pf_evaluator *evaluator, int64_t work)
{
    evaluator->fuel -= work;
    return evaluator->fuel >= 0 ||
           pf_give_up(evaluator, NULL, "the nodes take too much work to follow");
}

bool pf_collect_number(const pf_demand *request, double cells, double value, pf_tally *tally)
{
    if (cells == 0)
        return true;
    double result = request->weight * value + request->offset;
    double times = cells * request->repeat;
    if (tally->kind == PF_LP) {
        tally->constant += times * pow(fabs(result), tally->p);
    } else if (tally->kind == PF_AVERAGE) {
        tally->constant += times * result;
        tally->magnitude += times * fabs(request->offset);
    } else if (result > tally->constant || isnan(result)) {
        tally->constant = result;
    }
    return true;
}

bool pf_collect(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                pf_tally *tally)
{
    if (step->uniform)
        return pf_collect_number(request, pf_box_cells(&request->box, step->rank), step->value,
                                 tally);
    if (evaluator->nesting >= MAX_NESTING)
        return pf_give_up(evaluator, step->node, "lies too deep among the nodes");
    evaluator->nesting++;
    bool done = pf_spend(evaluator, 1) && step->rule->collect(evaluator, step, request, tally);
    evaluator->nesting--;
    return done;
}

bool pf_collect_each(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                     size_t dim, pf_tally *tally)
{
    pf_demand one = *request;
    for (int64_t i = 0; i < request->box.along[dim].count; i++) {
        one.box.along[dim] = pf_range_one(pf_range_at(request->box.along[dim], i));
        if (!pf_collect(evaluator, step, &one, tally))
            return false;
    }
    return true;
}

bool pf_number(pf_evaluator *evaluator, const pf_operation *step, const pf_box *cell, double *value)
{
    /* Each cell of a window may be compared with the same maximum. */
    pf_memo *memo = step->symbolic || step->by_example ? step->memo : NULL;
    if (memo && memo->example == evaluator->example.serial && memo->example > 0 &&
        pf_box_within(cell, &memo->cell, step->rank)) {
        *value = memo->value;
        return true;
    }
    pf_demand request = {.box = *cell, .weight = 1, .repeat = 1};
    pf_tally tally = pf_tally_start(PF_AVERAGE, 0, true);
    size_t reads = evaluator->size_reads;
    bool done = pf_spend(evaluator, 1) && pf_collect(evaluator, step, &request, &tally);
    evaluator->size_uses += evaluator->size_reads != reads;
    *value = tally.constant;
    if (memo)
        *memo = (pf_memo){evaluator->example.serial, *cell, *value};
    return done;
}

size_t pf_first_long_dim(const pf_box *box, size_t rank)
{
    size_t dim = 0;
    while (dim < rank && box->along[dim].count == 1)
        dim++;
    return dim;
}
