/* Temporary stand-ins, each to be deleted when the real function lands. */
#include "pass/pass.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define PENDING __attribute__((weak))

PENDING bool pf_pass_leaks(pf_run *run, pf_error *error)
{
    return true;
}
PENDING bool pf_pass_reshape(pf_run *run, pf_error *error)
{
    return PF_FAIL(error, POOLFIX_ERROR_USAGE, "not built yet");
}
