#include "base/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/checked.h"

enum {
    MAX_LETTERS = 63, /* that are compared */
    SHORTEST_ABBREVIATION = 3,
};

static bool is_same_letter(char left, char right)
{
    return tolower((unsigned char)left) == tolower((unsigned char)right);
}

/* Edits, a swap of neighbours among them, that turn what was typed into the name. */
static int64_t edit_distance(const char *typed, const char *name)
{
    int64_t cost[MAX_LETTERS + 1][MAX_LETTERS + 1];
    size_t rows = strnlen(typed, MAX_LETTERS), columns = strnlen(name, MAX_LETTERS);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int64_t best = (int64_t)(i + j);
            if (i > 0 && j > 0)
                best = pf_min(pf_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                              cost[i - 1][j - 1] + !is_same_letter(typed[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && is_same_letter(typed[i - 1], name[j - 2]) &&
                is_same_letter(typed[i - 2], name[j - 1]))
                best = pf_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    bool abbreviates = rows >= SHORTEST_ABBREVIATION && columns > rows && cost[rows][rows] == 0;
    return abbreviates ? 1 : cost[rows][columns];
}

pf_suggestion pf_suggest_for(const char *typed)
{
    return (pf_suggestion){.typed = typed, .distance = 1 + pf_max(1, (int64_t)strlen(typed) / 3)};
}

void pf_suggest(pf_suggestion *suggestion, const char *name)
{
    int64_t distance = edit_distance(suggestion->typed, name);
    if (distance < suggestion->distance)
        *suggestion = (pf_suggestion){suggestion->typed, name, distance};
}
