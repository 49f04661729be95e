#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pf_error_set(pf_error *error, poolfix_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->status = status;
}

void pf_error_prefix(pf_error *error, const char *format, ...)
{
    /* A long place is cut short rather than pushing the cause out. */
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);

    char cause[sizeof error->message];
    memcpy(cause, error->message, sizeof cause);
    pf_error_set(error, error->status, "%s: %s", place, cause);
}
