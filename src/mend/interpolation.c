#include "mend/interpolation.h"

pf_interpolation pf_read_interpolation(const pf_mending *mending)
{
    const char *mode = pf_read_string(mending->node, "mode", mending->patch->scratch);
    return strstr(mode, "cubic") ? PF_CUBIC : strstr(mode, "linear") ? PF_LINEAR : PF_NEAREST_CELL;
}

const char *pf_add_near_weight(pf_mending *mending, const char *distance, double sharpness)
{
    const char *weight = pf_mend_by(mending, "Mul", "slope", distance, sharpness + 2);
    weight = pf_mend_by(mending, "Sub", "linear", weight, sharpness + 3);
    weight = PF_BUILD(mending->patch, "Mul", "square", weight, distance);
    weight = PF_BUILD(mending->patch, "Mul", "cube", weight, distance);
    return pf_mend_by(mending, "Add", "near", weight, 1);
}

const char *pf_add_far_weight(pf_mending *mending, const char *beyond, const char *left,
                              double sharpness)
{
    const char *weight = pf_mend_by(mending, "Mul", "slope", beyond, sharpness);
    weight = PF_BUILD(mending->patch, "Mul", "square", weight, left);
    return PF_BUILD(mending->patch, "Mul", "far", weight, left);
}

void pf_find_neighbours(pf_mending *mending, const char *position, pf_interpolation mode,
                        double sharpness, pf_weighted_cell *found)
{
    pf_patch *patch = mending->patch;
    const char *one = pf_mend_number(mending, "one", 1);
    const char *before = PF_BUILD(patch, "Floor", "before", position);
    const char *after = PF_BUILD(patch, "Add", "after", before, one);
    const char *fraction = PF_BUILD(patch, "Sub", "fraction", position, before);
    const char *rest = PF_BUILD(patch, "Sub", "rest", one, fraction);
    if (mode == PF_LINEAR) {
        found[0] = (pf_weighted_cell){before, rest};
        found[1] = (pf_weighted_cell){after, fraction};
        return;
    }
    found[0].cell = PF_BUILD(patch, "Sub", "first", before, one);
    found[0].weight = pf_add_far_weight(mending, fraction, rest, sharpness);
    found[1] = (pf_weighted_cell){before, pf_add_near_weight(mending, fraction, sharpness)};
    found[2] = (pf_weighted_cell){after, pf_add_near_weight(mending, rest, sharpness)};
    found[3].cell = PF_BUILD(patch, "Add", "last", after, one);
    found[3].weight = pf_add_far_weight(mending, rest, fraction, sharpness);
}
