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
} pf_proof;

/* Whether the patch computes the pool's outputs from its input. Where `relies_on[axis]` is set, the
 * claim is for the operand's size on that axis; elsewhere it is for every size. The patch may read
 * constants of the graph, and the output of `pool->dequantize`. The text goes into `arena`. */
pf_proof pf_prove_patch(const pf_patch *patch, const pf_pool *pool, const bool *relies_on,
                        pf_arena *arena);

#endif
