/* Every form, for the list in catalog.c. */
#ifndef POOLFIX_FORM_FORMS_H
#define POOLFIX_FORM_FORMS_H

#include "form/draft.h"

extern const pf_form pf_floor_form;
extern const pf_form pf_sized_form;
extern const pf_form pf_ceil_form;
extern const pf_form pf_renumbered_form;
extern const pf_form pf_counted_form;
extern const pf_form pf_pad_floor_form;
extern const pf_form pf_edge_form;
extern const pf_form pf_pad_end_form;
extern const pf_form pf_pad_form;
extern const pf_form pf_requantized_form;
extern const pf_form pf_shifted_form;
extern const pf_form pf_plane_form;
extern const pf_form pf_extended_form;
extern const pf_form pf_extended_shifted_form;

extern const pf_form pf_global_form;
extern const pf_form pf_regular_form;
extern const pf_form pf_tiled_form;
extern const pf_form pf_reduced_form;
extern const pf_form pf_ranked_form;

extern const pf_form pf_reweighed_form;
extern const pf_form pf_cropped_form;
extern const pf_form pf_replicated_form;
extern const pf_form pf_finite_form;
extern const pf_form pf_finite_shifted_form;
extern const pf_form pf_framed_form;
extern const pf_form pf_taps_form;
extern const pf_form pf_joined_form;

extern const pf_form pf_masked_form;
extern const pf_form pf_subsampled_form;
extern const pf_form pf_sliced_form;
extern const pf_form pf_sliced_framed_form;
extern const pf_form pf_gathered_form;

#endif
