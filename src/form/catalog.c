#include "form/catalog.h"

#include "form/forms.h"

static const pf_form *const forms[] = {
    &pf_floor_form,            //
    &pf_sized_form,            //
    &pf_ceil_form,             //
    &pf_renumbered_form,       //
    &pf_counted_form,          //
    &pf_pad_floor_form,        //
    &pf_edge_form,             //
    &pf_pad_end_form,          //
    &pf_pad_form,              //
    &pf_requantized_form,      //
    &pf_shifted_form,          //
    &pf_plane_form,            //
    &pf_extended_form,         //
    &pf_extended_shifted_form, //
    &pf_global_form,           //
    &pf_regular_form,          //
    &pf_tiled_form,            //
    &pf_reduced_form,          //
    &pf_ranked_form,           //
};

static const pf_form *const device_forms[] = {
    &pf_reweighed_form,      //
    &pf_cropped_form,        //
    &pf_replicated_form,     //
    &pf_finite_form,         //
    &pf_finite_shifted_form, //
    &pf_framed_form,         //
    &pf_taps_form,           //
    &pf_joined_form,         //
};

static const pf_form *const last_resorts[] = {
    &pf_masked_form,        //
    &pf_subsampled_form,    //
    &pf_sliced_form,        //
    &pf_sliced_framed_form, //
    &pf_gathered_form,      //
};

const pf_form *pf_form_at(size_t index)
{
    return index < PF_COUNT(forms) ? forms[index] : NULL;
}

const pf_form *pf_device_form_at(size_t index)
{
    size_t further = index - PF_COUNT(forms);
    return further < PF_COUNT(device_forms) ? device_forms[further] : pf_form_at(index);
}

const pf_form *pf_any_form_at(size_t index)
{
    size_t further = index - PF_COUNT(forms) - PF_COUNT(device_forms);
    return further < PF_COUNT(last_resorts) ? last_resorts[further] : pf_device_form_at(index);
}

const pf_form *pf_form_named(const char *name)
{
    const pf_form *form;
    for (size_t i = 0; (form = pf_any_form_at(i)); i++)
        if (pf_equal(form->name, name))
            break;
    return form;
}
