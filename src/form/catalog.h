/* The forms, in the order in which they are tried. */
#ifndef POOLFIX_FORM_CATALOG_H
#define POOLFIX_FORM_CATALOG_H

#include "form/types.h"

/* From the cheapest to the dearest; NULL past the last. */
const pf_form *pf_form_at(size_t index);
/* The same, and then the forms for devices. The default runtimes need none of those. */
const pf_form *pf_device_form_at(size_t index);
/* The same, and then those that no built-in target needs, or has been measured on. */
const pf_form *pf_any_form_at(size_t index);
const pf_form *pf_form_named(const char *name);

#endif
