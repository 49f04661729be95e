/* What each case of the kit is made of. The same recipes come out on every run and every system, so
 * `learn` needs nothing from the kit but the answers. */
#ifndef POOLFIX_PROBE_RECIPE_H
#define POOLFIX_PROBE_RECIPE_H

#include "form/types.h"

enum {
    PF_KIT_MAX_CASES = 400,
    PF_KIT_MAX_RANK = PF_MAX_AXES + 2,
    PF_KIT_OPSET = 11, /* of every case that needs no other */
    PF_KIT_RANGE = 4,  /* no input is larger */
    PF_KIT_OLDEST_OPSET = 7,
    PF_KIT_OLDEST_IR_VERSION = 3,
};

typedef struct pf_recipe {
    const char *name;
    int64_t opset, ir_version; /* 0: PF_KIT_OPSET, and the version that belongs to the opset */
    size_t rank;
    int64_t dims[PF_KIT_MAX_RANK]; /* of the input that the case is run on */

    /* Either nodes, in the notation of spell.h, */
    const char *nodes;
    /* or a pool: as one node, perhaps with a Pad in front, or else in a form. */
    pf_intent pool;
    pf_front_pad front;
    const pf_form *form;
    pf_variant variant;

    bool any_size, any_batch; /* the model leaves those dimensions open */
    bool foreign;             /* PyTorch is not named as its producer */
} pf_recipe;

typedef PF_VECTOR(pf_recipe) pf_recipes;

/* What the Pad in front fills with. */
static inline double pf_front_value(pf_fill fill)
{
    static const double values[] = {[PF_FILL_NEGATIVE_ZERO] = -0.0,
                                    [PF_FILL_LOWEST] = -__builtin_inf(),
                                    [PF_FILL_OTHER] = -2,
                                    [PF_FILL_EDGE] = 0};
    return values[fill];
}

/* A number below `count`, from a linear congruential generator. */
static inline int64_t pf_draw(uint64_t *seed, size_t count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)((*seed >> 33) % count);
}

/* pool_recipes.c: opsets and IR versions, windows, and forms. */
void pf_add_pool_recipes(pf_recipes *recipes, pf_arena *arena);
/* operator_recipes.c */
void pf_add_operator_recipes(pf_recipes *recipes, pf_arena *arena);
/* mixed_recipes.c: the next of an endless series of layers that mix all traits. */
pf_recipe pf_mixed_recipe(uint64_t *seed, pf_arena *arena);

/* Such as "max" or "counted-average". */
const char *pf_pool_kind_name(const pf_intent *pool);

#endif
