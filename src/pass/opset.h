/* The passes that fit the opset and the IR version to the targets. */
#ifndef POOLFIX_PASS_OPSET_H
#define POOLFIX_PASS_OPSET_H

#include "pass/pass.h"

/* Moves both as the options and the targets ask. A run that was analysed is left analysed anew. */
bool pf_pass_fit_opset(pf_run *run, pf_error *error);

/* Drops the annotations that a lowered IR version cannot hold. Recognisers read them, so this comes
 * after all of those. */
bool pf_pass_ir_version(pf_run *run, pf_error *error);

#endif
