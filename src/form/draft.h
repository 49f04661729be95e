/* The steps from which forms are built. */
#ifndef POOLFIX_FORM_DRAFT_H
#define POOLFIX_FORM_DRAFT_H

#include "form/types.h"

enum {
    PF_OPSET_BROADCAST = 7,
    PF_MAX_KERNEL_TAPS = 32, /* of one axis, where each costs nodes of its own */
};

/* ---- What to write (geometry.c) ---- */

/* The input's size on an axis, or PF_DYNAMIC. A size that it gives is noted in the record. */
int64_t pf_draft_rely_on(pf_draft *draft, size_t axis);

/* The intent with explicit pads. False for an adaptive pool, and for SAME on a dynamic axis. */
bool pf_draft_strided(pf_draft *draft, pf_intent *meant);

/* The floor-mode pool that has the windows of `meant` at every size. */
pf_intent pf_floor_pool(const pf_intent *meant);

/* Takes the pads out of a pool. */
pf_margins pf_take_pads(pf_intent *pool);

/* Where the size is static, cuts the end pad of `floor` down to what the last window needs. */
void pf_draft_fit_end_pad(pf_draft *draft, const pf_intent *meant, size_t axis, pf_intent *floor);

/* Whether an average of `meant` divides by the whole kernel on this axis, at every size. */
bool pf_divides_by_kernel(const pf_intent *meant, size_t axis);

/* ---- Nodes (draft.c) ---- */

pf_stream pf_draft_input(const pf_draft *draft);

bool pf_draft_is_quantized(const pf_draft *draft);

/* Whether a Pad of the input can be written: its element type is known, and allowed at the opset.
 */
bool pf_draft_can_pad(const pf_draft *draft);

/* Adds nothing where all margins are 0. PF_FILL_OTHER stands for ones. For a quantized tensor,
 * zero is its zero point. */
pf_stream pf_draft_pad(pf_draft *draft, pf_stream input, const char *role, pf_fill fill,
                       const pf_margins *margins);

/* Cuts the margins off, with a Slice for each axis that has any. */
pf_stream pf_draft_crop(pf_draft *draft, pf_stream input, const char *role,
                        const pf_margins *margins);

/* A Pad of any axes by a constant. `pads` is in ONNX's order, for `rank` tensor dimensions. */
const char *pf_draft_pad_constant(pf_draft *draft, const char *input, const char *role,
                                  const int64_t *pads, size_t rank, int32_t element, double value);

/* The pool node itself, which keeps the original's name and carries the record. */
pf_stream pf_draft_pool(pf_draft *draft, pf_stream input, const pf_intent *attributes);

/* A further pool node, of the standard domain. */
pf_stream pf_draft_extra_pool(pf_draft *draft, pf_stream input, const char *role,
                              const pf_intent *attributes);

/* The same whatever `pools_by` is, and so for its own use. */
pf_stream pf_draft_pool_node(pf_draft *draft, pf_stream input, const char *role,
                             const pf_intent *attributes);

/* Makes these tensors of the draft the pool's outputs. Always true, as a form's last word. */
bool pf_draft_finish(pf_draft *draft, pf_stream result);

/* ---- Without a fill (extended.c) ---- */

/* Pads the input of a maximum with cells that change no window's result. */
pf_stream pf_draft_extend(pf_draft *draft, pf_stream input, const pf_margins *margins);

/* ---- Without a pooling node (taps.c) ---- */

/* Whether the pool is a maximum or an average of reals, with a kernel that is small enough. */
bool pf_draft_can_tap(const pf_draft *draft);

/* An unpadded floor-mode pool, as strided Slices and their sum or maximum. */
pf_stream pf_draft_taps(pf_draft *draft, pf_stream input, const pf_intent *attributes);

/* ---- Shared tails (rescale.c, renumber.c) ---- */

/* An average for `meant`: a pool that divides every window by its whole kernel, then a correction.
 * The zeros come from a Pad if `explicit_pad`, and else from the pool's own pads. */
bool pf_draft_rescaled_average(pf_draft *draft, const pf_intent *meant, bool explicit_pad);

/* What a pool has divided its windows by. */
typedef enum pf_division {
    PF_BY_KERNEL,
    PF_BY_DATA, /* their cells within the input */
} pf_division;

/* Finishes with that correction alone, as a Mul. False where a dynamic size decides the factors. */
bool pf_draft_rescale(pf_draft *draft, const pf_intent *meant, pf_stream averages,
                      pf_division division);

/* Turns row-major indices into the input as padded by `margins` into those that the pool meant. */
const char *pf_draft_renumber(pf_draft *draft, const char *indices, const pf_margins *margins);

#endif
