/* `pad` and `shifted` for a maximum, with the lowest finite number in the place of minus infinity.
 * They differ from it only where a window at the border holds nothing but minus infinity. */
#include "form/forms.h"

static bool write_with_finite_fill(pf_draft *draft, const pf_form *form)
{
    draft->fills_finitely = true;
    return draft->pool->intent.kind == PF_MAX && pf_element_is_real(draft->pool->operand.element) &&
           form->write(draft);
}

static bool write_finite(pf_draft *draft)
{
    return write_with_finite_fill(draft, &pf_pad_form);
}

static bool write_finite_shifted(pf_draft *draft)
{
    return write_with_finite_fill(draft, &pf_shifted_form);
}

const pf_form pf_finite_form = {"finite", PF_FAMILY_PAD, write_finite};
const pf_form pf_finite_shifted_form = {"finite-shifted", PF_FAMILY_PAD, write_finite_shifted};
