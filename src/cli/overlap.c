/* Finds jobs that read or write the same place, before any of them runs. */
#include <stdlib.h>

#include "cli/paths.h"
#include "cli/plan.h"
#include "system/file.h"
#include "system/unicode.h"

/* A job's input or output, under a name that is the same for every spelling of it. */
typedef struct claim {
    char *place;
    char *folded; /* the same for any letter case too */
    job *owner;
    bool writes;
} claim;

/* Within a place, writers come first and in the order given. */
static int by_place(const void *left_item, const void *right_item)
{
    const claim *left = left_item;
    const claim *right = right_item;
    int order = strcmp(left->place, right->place);
    if (order != 0)
        return order;
    if (left->writes != right->writes)
        return left->writes ? -1 : 1;
    return (left->owner > right->owner) - (left->owner < right->owner);
}

static int by_folded_place(const void *left_item, const void *right_item)
{
    const claim *left = left_item;
    const claim *right = right_item;
    int order = strcmp(left->folded, right->folded);
    return order != 0 ? order : by_place(left, right);
}

static claim claim_on(const char *path, job *owner, bool writes)
{
    char *place = final_path(path);
    return (claim){place, must_have(pf_utf8_fold_case(place)), owner, writes};
}

/* Gives one spelling to the places that a volume which ignores case does not tell apart. */
static void unify_case(claim *claims, size_t count)
{
    qsort(claims, count, sizeof *claims, by_folded_place);
    for (claim *next = claims + 1; next < claims + count; next++) {
        const claim *previous = next - 1;
        if (strcmp(previous->folded, next->folded) == 0 &&
            strcmp(previous->place, next->place) != 0 &&
            are_one_place(previous->place, next->place)) {
            free(next->place);
            next->place = format_text("%s", previous->place);
        }
    }
}

static bool same_entry(const char *left, const char *right)
{
    char *ours = entry_path(left);
    char *theirs = entry_path(right);
    bool same = strcmp(ours, theirs) == 0;
    free(ours);
    free(theirs);
    return same;
}

static bool same_file(const char *left, const char *right)
{
    pf_file_status ours, theirs;
    return pf_file_stat(left, &ours) && pf_file_stat(right, &theirs) &&
           pf_same_file(&ours, &theirs);
}

/* `first` is the earliest claim on the place of `next`. */
static bool settle(const claim *first, const claim *next, bool *repeats)
{
    const job *earlier = first->owner;
    job *later = next->owner;
    if (earlier == later || (earlier->output && !first->writes))
        return true;
    if (first->writes == next->writes && same_entry(earlier->input, later->input)) {
        *repeats = true;
        return true;
    }
    if (!first->writes)
        return true;
    /* Two links to one model. Side by side, one job would find its input changed by the other. */
    if (same_file(earlier->input, later->input)) {
        later->waits = true;
        return true;
    }
    if (next->writes)
        return REFUSE("%s and %s would both be written to %s; --relative-to keeps their folders",
                      earlier->input, later->input, later->output);
    return REFUSE("the output for %s would replace the input %s", earlier->input, later->input);
}

static void drop_repeats(plan *planned, const bool *repeats)
{
    size_t kept = 0;
    for (size_t i = 0; i < planned->count; i++) {
        if (repeats[i])
            job_free(&planned->jobs[i]);
        else
            planned->jobs[kept++] = planned->jobs[i];
    }
    planned->count = kept;
}

bool plan_resolve_overlaps(plan *planned)
{
    if (planned->count < 2)
        return true;
    claim *claims = must_have(calloc(planned->count, 3 * sizeof *claims));
    size_t count = 0;
    for (job *work = planned->jobs; work < planned->jobs + planned->count; work++) {
        if (!work->failure)
            claims[count++] = claim_on(work->input, work, false);
        if (work->output)
            claims[count++] = claim_on(work->output, work, true);
        if (work->tail)
            claims[count++] = claim_on(work->tail, work, true);
    }
    unify_case(claims, count);
    qsort(claims, count, sizeof *claims, by_place);

    bool *repeats = must_have(calloc(planned->count, sizeof *repeats));
    bool settled = true;
    for (size_t first = 0, next = 1; settled && next < count; next++) {
        if (strcmp(claims[first].place, claims[next].place) != 0)
            first = next;
        else
            settled =
                settle(&claims[first], &claims[next], &repeats[claims[next].owner - planned->jobs]);
    }
    drop_repeats(planned, repeats);
    for (size_t i = 0; i < count; i++) {
        free(claims[i].place);
        free(claims[i].folded);
    }
    free(claims);
    free(repeats);
    return settled;
}
