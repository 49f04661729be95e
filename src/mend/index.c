/* A Gather with constant indices of its own, for importers that stumble over shared ones. */
#include "mend/parts.h"

enum {
    MAX_INDICES = 1 << 22
};

static bool write_own_index(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_arena *scratch = pf_arena_child(mending->node->scope->graph->arena);
    pf_constant shared;
    bool is_stored =
        mending->written && pf_constant_of(mending->node->inputs[1], MAX_INDICES, scratch, &shared);
    if (is_stored) {
        int64_t *places = PF_NEW_ARRAY(scratch, int64_t, shared.count);
        for (size_t i = 0; i < shared.count; i++)
            places[i] = pf_constant_int(&shared, i);
        const pf_ints dims = {shared.dims, shared.rank};
        const char *own = pf_patch_tensor(patch, "index",
                                          pf_tensor_of_ints(patch->arena, PF_INT64, dims, places));
        pf_patch_set_input(patch, pf_patch_copy(patch, mending->written), 1, own);
    }
    pf_arena_free(scratch);
    return is_stored;
}

const pf_mend pf_index_mend = {
    .op_types = "Gather GatherElements",
    .name = "own-index",
    .writes = "the same with indices of its own",
    .write = write_own_index,
    .examples = "13 (float[3,2,4] p, float[3,2,4] q) => (float[2,2] y) <int64 i = {1}> "
                "{ a = Gather (p, i) b = Gather (q, i) t = Transpose <perm = [1, 0]> (b) "
                "y = MatMul (a, t) }\n"
                "13 (float[2,3] x) => (float[2,2] y) <int64[2,2] i = {2, 0, 1, 1}> "
                "{ a = GatherElements <axis = 1> (x, i) e = Exp (x) "
                "b = GatherElements <axis = 1> (e, i) y = Sub (a, b) }\n",
};
