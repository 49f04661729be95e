/* The last step of a public function that can fail. */
#ifndef POOLFIX_API_ERROR_H
#define POOLFIX_API_ERROR_H

#include "base/error.h"

/* POOLFIX_OK if `done`. Otherwise the status of `failure`, of which `*error` gets a copy. */
poolfix_status pf_conclude(bool done, const pf_error *failure, poolfix_error **error);

#endif
