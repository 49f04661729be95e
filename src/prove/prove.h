/* Checks new nodes, run under ONNX's rules, against PyTorch's definition of a pool. */
#ifndef POOLFIX_PROVE_PROVE_H
#define POOLFIX_PROVE_PROVE_H

#include "graph/patch.h"
#include "pool/pool.h"

typedef struct pf_proof {
    bool holds;
    /* If it holds, how far: "proved for all sizes", or the sizes that were checked.
     * Otherwise the first size and cell that differ, or why the nodes cannot be judged. */
    const char *text;
    bool undecided; /* it does not hold because the nodes cannot be judged */
} pf_proof;

/* Whether the patch computes the pool's outputs from its input. Where `relies_on[axis]` is set, the
 * claim is for the operand's size on that axis; elsewhere it is for every size. The patch may read
 * constants of the graph, and the output of `pool->dequantize`. The text goes into `arena`. */
pf_proof pf_prove_patch(const pf_patch *patch, const pf_pool *pool, const bool *relies_on,
                        pf_arena *arena);

/* The names of the values between which a pool runs. */
typedef struct pf_ends {
    const char *input, *output;
    const char *indices; /* NULL to leave them out of the claim */
} pf_ends;

/* The same for the nodes of a scope, which may belong to another model than the pool, and those of
 * a patch, if there is one. */
pf_proof pf_prove_nodes(const pf_scope *scope, const pf_patch *patch, const pf_ends *ends,
                        const pf_pool *pool, const bool *relies_on, pf_arena *arena);

/* Whether the prover knows the operator. A form has no other. */
bool pf_prover_reads(const pf_node *node);

#endif
