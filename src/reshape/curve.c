#include "reshape/curve.h"

enum {
    SMALLEST_SIZE = 300,
    AXES_APART = 37,
};

int64_t pf_curve_start(size_t number)
{
    return SMALLEST_SIZE + AXES_APART * (int64_t)number;
}

static pf_dim look_up(void *context, pf_dim variable)
{
    return pf_number(pf_curve_start(variable.term->variable) + *(const int64_t *)context);
}

const pf_curve *pf_curve_of(pf_curves *curves, pf_dim size)
{
    pf_arena *arena = curves->algebra->arena;
    if (pf_dim_is_opaque(size))
        return NULL;
    pf_curve *curve = pf_map_get_bytes(&curves->by_size, &size, sizeof size);
    if (curve)
        return curve;
    curve = PF_NEW(arena, pf_curve);
    for (int64_t i = 0; i < PF_CURVE_POINTS; i++) {
        pf_dim value = pf_dim_substitute(curves->algebra, size, look_up, &i);
        if (value.term)
            return NULL;
        curve->values[i] = value.offset;
    }
    void **known = pf_map_slot_bytes(arena, &curves->by_values, curve, sizeof *curve);
    curve = *known = *known ? *known : curve;
    *pf_map_slot_bytes(arena, &curves->by_size, pf_copy(arena, &size, 1, sizeof size),
                       sizeof size) = curve;
    return curve;
}
