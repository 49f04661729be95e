/* Finds jobs that read or write the same place, before any of them runs. */
#include <stdlib.h>

#include "cli/plan.h"

/* A job's input or output, under a name that is the same for every spelling of it. */
typedef struct claim {
    char *place;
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

/* A link stands for its target, since reads and writes both go through it. */
static char *final_path(const char *path)
{
    char *resolved = realpath(path, NULL);
    return resolved ? resolved : entry_path(path);
}

static bool same_place(char *(*spell)(const char *), const char *left, const char *right)
{
    char *ours = spell(left);
    char *theirs = spell(right);
    bool same = strcmp(ours, theirs) == 0;
    free(ours);
    free(theirs);
    return same;
}

/* `first` is the earliest claim on the place of `next`. */
static bool settle(const claim *first, const claim *next, bool *repeats)
{
    const job *earlier = first->owner;
    const job *later = next->owner;
    if (earlier == later || (earlier->output && !first->writes))
        return true;
    if (first->writes == next->writes && same_place(entry_path, earlier->input, later->input)) {
        *repeats = true;
        return true;
    }
    /* Two links to one model get the same fix, so it does not matter which lands last. */
    if (!first->writes || same_place(final_path, earlier->input, later->input))
        return true;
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
    claim *claims = must_have(calloc(planned->count, 2 * sizeof *claims));
    size_t count = 0;
    for (job *work = planned->jobs; work < planned->jobs + planned->count; work++) {
        if (!work->failure)
            claims[count++] = (claim){final_path(work->input), work, false};
        if (work->output)
            claims[count++] = (claim){final_path(work->output), work, true};
    }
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
    for (size_t i = 0; i < count; i++)
        free(claims[i].place);
    free(claims);
    free(repeats);
    return settled;
}
