/* Reads a target file, built in or a user's. */
#include <errno.h>

#include "system/file.h"
#include "target/item.h"

enum {
    MAX_FILE_MEGABYTES = 4
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define FORMAT "poolfix-target/2"
#define FIRST_FORMAT "poolfix-target/1" /* the same, without the keys of FORMAT_2_KEYS */
#define FORMAT_2_KEYS "cures extends host learnt"
#define RELEASE_KEYS                                                                        \
    "versions opset ir_version domains groups best_opset tries_sizes tries_products "       \
    "needs_inline_data passes_matrices drops_unread_inputs drops_constant_outputs abstains" \
    " needs_declared_shapes drops_stored_outputs needs_input_axes needs_a_node"             \
    " refuses_scalar_inputs inferred"

/* The highest number, or the lowest and the highest. */
static bool read_limit(const pf_item *field, pf_limit *limit)
{
    size_t length = pf_item_length(field);
    if (!field->value)
        return true;
    if (pf_item_is(field, PF_TREE_LIST) && length != 2)
        return pf_item_fail(field, "must be the highest number, or [lowest, highest]");
    const pf_item least = pf_item_at(field, 0), most = pf_item_at(field, 1);
    return (length == 1 || pf_item_number(&least, &limit->least)) &&
           pf_item_number(&most, &limit->most) &&
           ((limit->least <= limit->most && limit->most <= INT32_MAX) ||
            pf_item_fail(field, "must rise from the lowest to the highest"));
}

static bool read_domains(const pf_item *domains, pf_target *target)
{
    bool is_read = pf_item_check_keys(domains, NULL);
    for (size_t i = 0; i < pf_item_member_count(domains); i++) {
        const pf_item field = pf_item_member_at(domains, i);
        pf_limit *limit = PF_NEW(field.arena, pf_limit);
        *pf_map_slot(field.arena, &target->domains, field.key) = limit;
        is_read = is_read && read_limit(&field, limit);
    }
    return is_read;
}

static bool read_words(const pf_item *list, pf_words *words)
{
    for (size_t i = 0; i < pf_item_length(list); i++) {
        const pf_item item = pf_item_at(list, i);
        PF_PUSH(list->arena, words, NULL);
        if (!pf_item_text(&item, &words->items[words->count - 1]))
            return false;
    }
    return true;
}

static bool read_flags(const pf_item *release, pf_target *target)
{
    const struct {
        const char *key;
        bool *flag;
    } rows[] = {
        {"inferred", &target->inferred},
        {"tries_sizes", &target->tries_sizes},
        {"tries_products", &target->tries_products},
        {"needs_inline_data", &target->needs_inline_data},
        {"needs_declared_shapes", &target->needs_declared_shapes},
        {"refuses_scalar_inputs", &target->refuses_scalar_inputs},
        {"needs_input_axes", &target->needs_input_axes},
        {"needs_a_node", &target->needs_a_node},
        {"passes_matrices", &target->passes_matrices},
        {"drops_unread_inputs", &target->drops_unread_inputs},
        {"drops_constant_outputs", &target->drops_constant_outputs},
        {"drops_stored_outputs", &target->drops_stored_outputs},
        {"abstains", &target->abstains},
    };
    for (size_t i = 0; i < PF_COUNT(rows); i++) {
        const pf_item item = pf_item_member(release, rows[i].key);
        if (!pf_item_flag(&item, rows[i].flag))
            return false;
    }
    return true;
}

static bool read_release(const pf_item *field, pf_target *target)
{
    const pf_item versions = pf_item_member(field, "versions"),
                  opset = pf_item_member(field, "opset"),
                  ir_version = pf_item_member(field, "ir_version"),
                  domains = pf_item_member(field, "domains"),
                  groups = pf_item_member(field, "groups"),
                  best_opset = pf_item_member(field, "best_opset");
    return pf_item_versions(&versions, &target->versions) && read_limit(&opset, &target->opset) &&
           read_limit(&ir_version, &target->ir_version) && read_domains(&domains, target) &&
           pf_item_number(&best_opset, &target->best_opset) && read_flags(field, target) &&
           read_words(&groups, &target->groups);
}

/* What the file says at its top holds for each release that does not say otherwise. */
static bool read_releases(const pf_item *root, pf_runtime *runtime)
{
    const pf_item releases = pf_item_member(root, "releases");
    size_t count = pf_item_length(&releases);
    for (size_t i = 0; i == 0 || i < count; i++) {
        const pf_item release = count > 0 ? pf_item_at(&releases, i) : (pf_item){0};
        pf_target target = {.runtime = runtime,
                            .id = runtime->name,
                            .versions = PF_ALL_VERSIONS,
                            .opset.most = PF_NEWEST,
                            .ir_version.most = PF_NEWEST};
        if (!read_release(root, &target) || !pf_item_check_keys(&release, RELEASE_KEYS) ||
            !read_release(&release, &target))
            return false;
        if (i > 0 && target.versions.first <= runtime->targets.items[i - 1].versions.last)
            return pf_item_fail(&release, "its versions must come after those of the one before");
        if (target.versions.first > 0 || target.versions.last < PF_NEWEST)
            target.id = pf_release_id(runtime->name, target.versions, root->arena);
        PF_PUSH(root->arena, &runtime->targets, target);
    }
    return true;
}

static bool read_measured(const pf_item *list, pf_runtime *runtime)
{
    for (size_t i = 0; i < pf_item_length(list); i++) {
        const pf_item item = pf_item_at(list, i);
        pf_versions versions = {0};
        if (!pf_item_versions(&item, &versions))
            return false;
        PF_PUSH(list->arena, &runtime->measured, versions.first);
    }
    return true;
}

static bool read_identity(const pf_item *root, pf_runtime *runtime)
{
    const pf_item name = pf_item_member(root, "name"), title = pf_item_member(root, "title"),
                  alias = pf_item_member(root, "alias"),
                  spared_by = pf_item_member(root, "spared_by"),
                  host = pf_item_member(root, "host"),
                  simulated = pf_item_member(root, "simulated");
    if (!pf_item_text(&name, &runtime->name))
        return false;
    runtime->title = runtime->name;
    return (runtime->name || pf_item_fail(&name, "is missing")) &&
           pf_item_text(&title, &runtime->title) && pf_item_text(&alias, &runtime->alias) &&
           pf_item_text(&spared_by, &runtime->spared_by) && pf_item_text(&host, &runtime->host) &&
           pf_item_flag(&simulated, &runtime->simulated);
}

static bool check_format(const pf_item *root)
{
    const pf_item format = pf_item_member(root, "format");
    const char *stated = pf_or_empty(pf_item_string(&format));
    if (!pf_equal(stated, FORMAT) && !pf_equal(stated, FIRST_FORMAT))
        return pf_item_fail(
            &format, "must be \"" FORMAT "\" or \"" FIRST_FORMAT "\"%s",
            pf_starts_with(stated, "poolfix-target/") ? "; this file needs a newer poolfix" : "");
    for (size_t i = 0; !pf_equal(stated, FORMAT) && i < pf_item_member_count(root); i++) {
        const pf_item field = pf_item_member_at(root, i);
        if (pf_is_listed(FORMAT_2_KEYS, field.key))
            return pf_item_fail(&field, "needs the format \"" FORMAT "\"");
    }
    return pf_item_check_keys(
        root,
        "$schema format name title alias comment order "
        "measured simulated spared_by releases unlisted operators " RELEASE_KEYS " " FORMAT_2_KEYS);
}

static bool read_runtime(const pf_item *root, const pf_rule_files *users, pf_runtime *runtime)
{
    static const pf_outcome outcomes[] = {PF_UNTRIED, PF_RIGHT, PF_FALLBACK, PF_REFUSED};
    const pf_item measured = pf_item_member(root, "measured"),
                  unlisted = pf_item_member(root, "unlisted"),
                  operators = pf_item_member(root, "operators"),
                  learnt = pf_item_member(root, "learnt"), cures = pf_item_member(root, "cures"),
                  extends = pf_item_member(root, "extends");
    int choice = 0;
    bool is_read = check_format(root) && read_identity(root, runtime) &&
                   read_releases(root, runtime) && read_measured(&measured, runtime) &&
                   pf_item_choice(&unlisted, "unknown right fallback refused", &choice) &&
                   pf_load_clauses(&operators, users, runtime) &&
                   pf_load_learnt(&learnt, users, runtime) &&
                   pf_load_cures(&cures, users, runtime) && read_words(&extends, &runtime->extends);
    runtime->unlisted = outcomes[is_read ? choice : 0];
    return is_read;
}

pf_runtime *pf_runtime_of(const pf_tree *file, const pf_rule_files *users, pf_arena *arena,
                          pf_error *error)
{
    pf_runtime *runtime = PF_NEW(arena, pf_runtime);
    const pf_item root = {.value = file, .arena = arena, .error = error};
    return file && read_runtime(&root, users, runtime) ? runtime : NULL;
}

pf_runtime *pf_runtime_load(const char *text, size_t size, pf_arena *arena, pf_error *error)
{
    return pf_runtime_of(pf_tree_parse(text, size, arena, error), NULL, arena, error);
}

pf_runtime *pf_runtime_read(const char *path, const pf_rule_files *users, pf_arena *arena,
                            pf_error *error)
{
    size_t size = 0, limit = (size_t)MAX_FILE_MEGABYTES << 20;
    pf_arena *scratch = pf_arena_child(arena);
    char *text = pf_alloc(scratch, limit + 2, 1);
    int fd = pf_file_open(path, PF_FILE_READ);
    int64_t got = fd < 0 ? -1 : 1;
    while (got > 0 && size <= limit && (got = pf_file_read(fd, text + size, limit + 1 - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        pf_error_set(error, POOLFIX_ERROR_IO, "cannot read the target file: %s",
                     pf_reason_for(errno).text);
    else if (size > limit)
        pf_error_set(error, POOLFIX_ERROR_LIMIT, "a target file has at most %d MB",
                     MAX_FILE_MEGABYTES);
    if (fd >= 0)
        pf_file_close(fd);
    size_t skipped = pf_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    const pf_tree *file =
        got == 0 ? pf_tree_parse(text + skipped, size - skipped, arena, error) : NULL;
    pf_runtime *runtime = pf_runtime_of(file, users, arena, error);
    pf_arena_free(scratch);
    if (!runtime) {
        pf_error_prefix(error, "%s", path);
        return NULL;
    }
    runtime->path = pf_copy_string(arena, path);
    pf_lint_clauses(runtime, arena);
    return runtime;
}
