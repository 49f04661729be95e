/* Reads the list that --target takes. */
#include <ctype.h>
#include <stdio.h>

#include "base/checked.h"
#include "target/runtimes.h"

enum {
    MAX_ITEM = 64,
    MAX_MAJOR = 9999,
};

/* Edits, a swap of neighbours among them, that turn one word into the other. */
static int64_t edit_distance(const char *left, const char *right)
{
    int64_t cost[MAX_ITEM][MAX_ITEM];
    size_t rows = strlen(left), columns = strlen(right);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int64_t best = (int64_t)(i + j);
            if (i > 0 && j > 0)
                best = pf_min(pf_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                              cost[i - 1][j - 1] + (left[i - 1] != right[j - 1]));
            if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1])
                best = pf_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

/* NULL if nothing is near. */
static const char *nearest_name(const char *word)
{
    const char *nearest = NULL;
    int64_t least = 1 + pf_max(1, (int64_t)strlen(word) / 3);
    for (size_t i = 0; i < pf_runtime_count(); i++) {
        const pf_runtime *runtime = pf_runtime_at(i);
        if (pf_equal(word, runtime->alias) || pf_starts_with(word, runtime->name))
            return runtime->name;
        bool abbreviates = strlen(word) >= 3 && pf_starts_with(runtime->name, word);
        int64_t distance = abbreviates ? 1 : edit_distance(word, runtime->name);
        if (distance < least) {
            least = distance;
            nearest = runtime->name;
        }
    }
    return nearest;
}

static bool fail_on_name(const char *name, pf_error *error)
{
    const char *nearest = nearest_name(name);
    if (nearest) {
        const char *rest = pf_starts_with(name, nearest) ? name + strlen(nearest) : "";
        const char *version = rest + strcspn(rest, "0123456789");
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "unknown target '%s'; did you mean '%s%s%s'?",
                       name, nearest, *version ? "@" : "", version);
    }
    char known[256];
    int length = 0;
    for (size_t i = 0; i < pf_runtime_count(); i++)
        length +=
            snprintf(known + length, sizeof known - (size_t)length, "%s, ", pf_runtime_at(i)->name);
    return PF_FAIL(error, POOLFIX_ERROR_USAGE, "unknown target '%s'; the targets are %sor all",
                   name, known);
}

static bool read_number(const char **cursor, int32_t limit, int32_t *number)
{
    const char *start = *cursor;
    for (*number = 0; isdigit((unsigned char)**cursor) && *number <= limit; ++*cursor)
        *number = *number * 10 + (**cursor - '0');
    return *cursor != start && *number <= limit;
}

/* "4" stands for every 4.x. A patch number is read and dropped. */
static bool read_version(const char **cursor, pf_version *first, pf_version *last)
{
    int32_t major, minor, patch;
    if (!read_number(cursor, MAX_MAJOR, &major))
        return false;
    *first = PF_VERSION(major, 0);
    *last = PF_VERSION(major, PF_MINORS - 1);
    if (**cursor != '.')
        return true;
    ++*cursor;
    if (!read_number(cursor, PF_MINORS - 1, &minor))
        return false;
    *first = *last = PF_VERSION(major, minor);
    while (**cursor == '.') {
        ++*cursor;
        if (!read_number(cursor, INT32_MAX / 10 - 1, &patch))
            return false;
    }
    return true;
}

/* "1.20", "1.19-1.22" or "1.26+". */
static bool read_range(const char *text, pf_version *first, pf_version *last)
{
    if (!read_version(&text, first, last))
        return false;
    pf_version unused;
    if (*text == '+') {
        text++;
        *last = PF_NEWEST;
    } else if (*text == '-') {
        text++;
        if (!read_version(&text, &unused, last))
            return false;
    }
    return *text == '\0' && *first <= *last;
}

static bool choose_versions(const pf_runtime *runtime, const char *range, pf_target_set *targets,
                            pf_error *error)
{
    pf_version oldest = runtime->measured[0];
    pf_version newest = runtime->measured[runtime->measured_count - 1];
    pf_version first, last;
    /* The next major version is inferred from the newest. One beyond that is more likely a slip. */
    if (read_range(range, &first, &last) && last >= oldest &&
        first / PF_MINORS <= newest / PF_MINORS + 1) {
        *targets = pf_runtime_targets(runtime, first, last);
        return true;
    }
    return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "unknown version '%s' of %s; poolfix knows it from %d.%d, as in '%s@%d.%d'",
                   range, runtime->name, oldest / PF_MINORS, oldest % PF_MINORS, runtime->name,
                   newest / PF_MINORS, newest % PF_MINORS);
}

static const pf_runtime *find_runtime(const char *name)
{
    for (size_t i = 0; i < pf_runtime_count(); i++)
        if (pf_equal(name, pf_runtime_at(i)->name))
            return pf_runtime_at(i);
    return NULL;
}

static bool add_item(char *item, pf_selection *selection, pf_error *error)
{
    if (pf_equal(item, "all")) {
        for (size_t target = 0; target < pf_target_count(); target++)
            selection->chosen |= pf_target_bit(target);
        return true;
    }
    char *at = strchr(item, '@');
    if (at)
        *at = '\0';
    const pf_runtime *runtime = find_runtime(item);
    if (!runtime)
        return fail_on_name(item, error);
    pf_target_set targets = pf_runtime_targets(runtime, 0, PF_NEWEST);
    if (at && !choose_versions(runtime, at + 1, &targets, error))
        return false;
    selection->chosen |= targets;
    selection->named |= targets;
    selection->pinned |= at ? targets : 0;
    return true;
}

/* Without the spaces around it, in lower case, and cut short if it is longer than any target. */
static void copy_item(const char *start, size_t length, char item[MAX_ITEM])
{
    for (; length > 0 && *start == ' '; length--)
        start++;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    size_t kept = length < MAX_ITEM ? length : MAX_ITEM - 1;
    for (size_t i = 0; i < kept; i++)
        item[i] = (char)tolower((unsigned char)start[i]);
    item[kept] = '\0';
}

bool pf_targets_parse(const char *list, pf_selection *selection, pf_error *error)
{
    pf_selection grown = *selection;
    for (const char *start = list;;) {
        size_t length = strcspn(start, ",");
        char item[MAX_ITEM];
        copy_item(start, length, item);
        if (!add_item(item, &grown, error))
            return false;
        if (start[length] == '\0')
            break;
        start += length + 1;
    }
    *selection = grown;
    return true;
}
