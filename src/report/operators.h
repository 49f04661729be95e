/* The compatibility table: what each release of each runtime makes of the standard operators. */
#ifndef POOLFIX_REPORT_OPERATORS_H
#define POOLFIX_REPORT_OPERATORS_H

#include "pass/options.h"
#include "report/render.h"

/* One operator in full, or with NULL an overview of all. It covers the options' targets, or every
 * runtime if they have none. NULL, with the nearest name, if ONNX has no such operator. */
const char *pf_describe_operators(const char *op_type, const pf_options *options,
                                  poolfix_format format, pf_renderer *renderer, pf_error *error);

#endif
