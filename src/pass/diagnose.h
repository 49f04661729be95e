/* Puts a choice into words. */
#ifndef POOLFIX_PASS_DIAGNOSE_H
#define POOLFIX_PASS_DIAGNOSE_H

#include "pass/choose.h"

typedef PF_VECTOR(pf_finding) pf_diagnosis;

/* The findings on a pool, with their text in the report's arena. They name no node, so that equal
 * pools can share them. `fixed` is set on those that the choice does away with. */
pf_diagnosis pf_diagnose(const pf_run *run, const pf_site *site, const pf_choice *choice);

#endif
