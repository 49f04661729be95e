#include "api/error.h"

#include <stdlib.h>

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

poolfix_error *poolfix_error_new(poolfix_status status, const char *message)
{
    pf_error *error = malloc(sizeof *error);
    if (!error)
        return (pf_error *)&out_of_memory;
    pf_error_set(error, status, "%s", message);
    return error;
}

poolfix_status pf_conclude(bool done, const pf_error *failure, poolfix_error **error)
{
    if (done)
        return POOLFIX_OK;
    if (error)
        *error = poolfix_error_new(failure->status, failure->message);
    return failure->status;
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
