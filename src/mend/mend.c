#include "mend/mend.h"

#include "mend/list.h"
#include "op/schema.h"

#define DECLARE(name) extern const pf_mend pf_##name##_mend;
PF_MENDS(DECLARE)
#define ADDRESS(name) &pf_##name##_mend,
static const pf_mend *const mends[] = {PF_MENDS(ADDRESS)};

static bool is_for(const pf_mend *mend, const char *op_type)
{
    for (const char *word = mend->op_types; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " ");
        if (strncmp(word, op_type, length) == 0 && !op_type[length])
            return true;
        word += length;
    }
    return false;
}

const pf_mend *pf_mend_next(const pf_node *node, const pf_mend *previous)
{
    if (!pf_node_schema(node) || !pf_is_standard_domain(node->proto->domain))
        return NULL;
    for (size_t i = 0; i < PF_COUNT(mends); i++) {
        if (!previous && is_for(mends[i], node->proto->op_type))
            return mends[i];
        if (previous == mends[i])
            previous = NULL;
    }
    return NULL;
}
