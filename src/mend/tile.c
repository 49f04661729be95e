/* Tile as a Concat of copies, or an Expand, on each axis. */
#include "mend/moves.h"

enum {
    MAX_COPIES = 1024
};

static bool write_copies(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *y = pf_mend_input(mending, 0);
    pf_ints repeats;
    if (!pf_value_ints(pf_node_input(mending->node, 1), patch->arena, &repeats))
        return false;
    for (size_t axis = 0; axis < repeats.count; axis++) {
        if (repeats.items[axis] < 1 || repeats.items[axis] > MAX_COPIES)
            return false;
        size_t count = (size_t)repeats.items[axis];
        const char **copies = PF_NEW_ARRAY(patch->arena, const char *, count);
        for (size_t i = 0; i < count; i++)
            copies[i] = y;
        y = pf_mend_join(mending, copies, count, (int64_t)axis);
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_tile_mend = {
    .op_types = "Tile",
    .name = "copies",
    .writes = "a Concat of copies",
    .write = write_copies,
    .examples = "13 (float[2,3,4] x) => (float[4,3,12] y) <int64[3] r = {2, 1, 3}> "
                "{ y = Tile (x, r) }\n",
};

static bool write_expands(pf_mending *mending)
{
    pf_cells y;
    return pf_cells_of(mending->node->inputs[0], &y) && pf_mend_grow(mending, y);
}

const pf_mend pf_tile_as_expand_mend = {
    .op_types = "Tile",
    .name = "tile-as-expand",
    .writes = "an Expand for each axis, between Reshapes",
    .write = write_expands,
    .examples = "14 (float[N,3,4] x) => (float[?,3,12] y) <int64[3] r = {2, 1, 3}> "
                "{ y = Tile (x, r) }\n",
};
