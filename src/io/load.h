/* Turns an opened source into a model. */
#ifndef POOLFIX_IO_LOAD_H
#define POOLFIX_IO_LOAD_H

#include "io/model.h"

/* Decodes `model->source`, makes sure that it is a whole model, and finds its external data. */
bool pf_model_load(pf_model *model, pf_error *error);

#endif
