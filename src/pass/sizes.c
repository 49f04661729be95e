/* The order in which the sizes of a model are looked at. */
#include "pass/pass.h"

bool pf_pass_sizes(pf_run *run, pf_error *error);

bool pf_pass_sizes(pf_run *run, pf_error *error)
{
    return pf_pass_leaks(run, error);
}
