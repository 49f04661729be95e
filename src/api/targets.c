#include <stdlib.h>

#include "api/error.h"
#include "target/target.h"

typedef struct description {
    pf_arena *arena;
    poolfix_format format;
    char **text;
} description;

static bool describe(void *context, pf_error *error)
{
    description *d = context;
    if (d->format != POOLFIX_FORMAT_TEXT && d->format != POOLFIX_FORMAT_JSON)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "targets can be listed as text or json only");
    bool json = d->format == POOLFIX_FORMAT_JSON;
    const char *text = json ? pf_targets_as_json(d->arena) : pf_targets_as_text(d->arena);
    size_t size = strlen(text) + 1;
    *d->text = malloc(size);
    if (!*d->text)
        pf_arena_exhausted(d->arena);
    memcpy(*d->text, text, size);
    return true;
}

poolfix_status poolfix_describe_targets(poolfix_format format, char **text, poolfix_error **error)
{
    *text = NULL;
    description d = {pf_arena_new(), format, text};
    pf_error failure;
    bool done = d.arena ? pf_guard(&d.arena, 1, describe, &d, &failure)
                        : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_arena_free(d.arena);
    return pf_conclude(done, &failure, error);
}
