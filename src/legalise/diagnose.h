/* Puts the choice for a pool into words. */
#ifndef POOLFIX_LEGALISE_DIAGNOSE_H
#define POOLFIX_LEGALISE_DIAGNOSE_H

#include "legalise/choose.h"
#include "legalise/faults.h"

/* The text is in the report's arena. `fixed` is set on what the choice does away with. */
pf_diagnosis pf_diagnose(const pf_legaliser *legaliser, const pf_site *site,
                         const pf_choice *choice, pf_arena *scratch);

#endif
