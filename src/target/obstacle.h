/* Faults that do not depend on a size: what a runtime lacks, refuses or numbers wrongly. */
#ifndef POOLFIX_TARGET_OBSTACLE_H
#define POOLFIX_TARGET_OBSTACLE_H

#include "target/view.h"

typedef struct pf_obstacle {
    pf_outcome outcome; /* PF_RIGHT if there is none */
    pf_cause cause;
    pf_quirk quirk;
} pf_obstacle;

pf_obstacle pf_pool_obstacle(const pf_view *view, const pf_model_facts *facts,
                             const pf_pool_use *use);

/* For the nodes around the pools. */
pf_obstacle pf_operator_obstacle(pf_quirks quirks, const pf_model_facts *facts,
                                 const pf_usage *usage);

#endif
