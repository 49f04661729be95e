#include "api/error.h"

#include <stdlib.h>

#include "report/escape.h"

/* Stands in when there is no memory even for an error. */
static const pf_error out_of_memory = {POOLFIX_ERROR_MEMORY, "out of memory"};

const char *poolfix_version(void)
{
    return POOLFIX_VERSION;
}

void poolfix_free(void *memory)
{
    free(memory);
}

typedef struct raw_message {
    pf_arena *arena;
    const char *text;
    poolfix_status status;
} raw_message;

static bool escape(void *context, pf_error *error)
{
    const raw_message *raw = context;
    pf_text escaped = {.arena = raw->arena};
    pf_text_add_escaped(&escaped, raw->text);
    pf_error_set(error, raw->status, "%s", pf_text_string(&escaped));
    return true;
}

/* Every error passes through here, so no name from a model reaches a terminal as it is. */
poolfix_error *poolfix_error_new(poolfix_status status, const char *message)
{
    pf_error *error = malloc(sizeof *error);
    raw_message raw = {pf_arena_new(), message, status};
    if (!error || !raw.arena || !pf_guard(&raw.arena, 1, escape, &raw, error)) {
        free(error);
        error = (pf_error *)&out_of_memory;
    }
    pf_arena_free(raw.arena);
    return error;
}

poolfix_status pf_conclude(bool done, const pf_error *failure, poolfix_error **error)
{
    if (done)
        return POOLFIX_OK;
    if (!error)
        return failure->status;
    *error = poolfix_error_new(failure->status, failure->message);
    return (*error)->status;
}

poolfix_status poolfix_error_status(const poolfix_error *error)
{
    return error->status;
}

const char *poolfix_error_message(const poolfix_error *error)
{
    return error->message;
}

void poolfix_error_free(poolfix_error *error)
{
    if (error != &out_of_memory)
        free(error);
}
