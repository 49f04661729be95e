#include "legalise/proposal.h"

pf_ruling pf_submit(const pf_jury *jury, pf_patch *patch, pf_warrant warrant)
{
    (void)jury;
    (void)warrant;
    return pf_patch_apply(patch) ? PF_APPLIED : PF_ENTANGLED;
}
