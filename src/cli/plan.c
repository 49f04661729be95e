#include "cli/plan.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/list.h"
#include "cli/paths.h"
#include "system/file.h"
#include "system/process.h"

typedef struct planner {
    plan *planned;
    const request *asked;
    bool out_dir_exists, tail_dir_exists;
    pf_file_status out_dir, tail_dir;
    char *root; /* --relative-to, resolved, and ending in a slash */
} planner;

static job *add_job(plan *planned, const char *input)
{
    if (planned->count == planned->capacity) {
        planned->capacity = planned->capacity * 2 + 1;
        planned->jobs = must_have(realloc(planned->jobs, planned->capacity * sizeof(job)));
    }
    job *added = &planned->jobs[planned->count++];
    *added = (job){.input = format_text("%s", input)};
    return added;
}

static void fail_job(job *work, const char *cause)
{
    char *message = format_text("%s: %s", work->input, cause);
    work->failure = poolfix_error_new(POOLFIX_ERROR_USAGE, message);
    free(message);
}

/* With --out-dir, --tail names a folder too. */
static void mirror(const request *asked, job *work, const char *relative)
{
    work->output = path_join(asked->out_dir, relative);
    work->tail = asked->tail ? path_join(asked->tail, relative) : NULL;
}

static void mirror_below_root(const planner *state, job *work)
{
    char *entry = entry_path(work->input);
    if (strncmp(entry, state->root, strlen(state->root)) == 0)
        mirror(state->asked, work, entry + strlen(state->root));
    else
        fail_job(work, "it is not in the folder of --relative-to");
    free(entry);
}

/* `relative` is the part of `path` that --out-dir mirrors. */
static void add_model(planner *state, const char *path, const char *relative)
{
    const request *asked = state->asked;
    job *work = add_job(state->planned, path);
    if (state->root)
        mirror_below_root(state, work);
    else if (asked->out_dir)
        mirror(asked, work, relative);
    else if (asked->output || asked->given[FLAG_IN_PLACE])
        work->output = format_text("%s", asked->output ? asked->output : path);
    if (asked->output && asked->tail)
        work->tail = format_text("%s", asked->tail);
}

static bool has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && strcasecmp(name + length - strlen(suffix), suffix) == 0;
}

/* macOS leaves a "._" file of attributes beside each file on other disks. */
static bool is_model_name(const char *name)
{
    return (has_suffix(name, ".onnx") || has_suffix(name, ".onnx.gz")) &&
           strncmp(name, "._", 2) != 0;
}

static void search_folder(planner *state, const char *folder, size_t prefix_length);

/* Links to folders are not followed. A broken link to a model is kept, to be reported. */
static void visit(planner *state, const char *path, size_t prefix_length)
{
    pf_file_status status;
    if (!pf_file_stat_entry(path, &status)) {
        poolfix_error *failure = system_failure(path, "cannot look at it");
        add_job(state->planned, path)->failure = failure;
    } else if (status.kind == PF_FILE_FOLDER) {
        if (!(state->out_dir_exists && pf_same_file(&status, &state->out_dir)) &&
            !(state->tail_dir_exists && pf_same_file(&status, &state->tail_dir)))
            search_folder(state, path, prefix_length);
    } else if (is_model_name(pf_path_name(path)) &&
               (status.kind == PF_FILE_REGULAR || !pf_file_stat(path, &status) ||
                status.kind == PF_FILE_REGULAR)) {
        add_model(state, path, path + prefix_length);
    }
}

static void search_folder(planner *state, const char *folder, size_t prefix_length)
{
    name_list entries;
    if (!list_folder(folder, &entries)) {
        poolfix_error *failure = system_failure(folder, "cannot search the folder");
        add_job(state->planned, folder)->failure = failure;
    }
    for (size_t i = 0; i < entries.count; i++) {
        char *path = path_join(folder, entries.names[i]);
        visit(state, path, prefix_length);
        free(path);
    }
    name_list_free(&entries);
}

static bool is_folder(const char *path)
{
    pf_file_status status;
    return !is_dash(path) && pf_file_stat(path, &status) && status.kind == PF_FILE_FOLDER;
}

static void add_path(void *context, const char *path)
{
    planner *state = context;
    if (!is_folder(path)) {
        add_model(state, path, pf_path_name(path));
        return;
    }
    size_t before = state->planned->count;
    search_folder(state, path, strlen(path) + (*pf_path_name(path) != '\0'));
    if (state->planned->count == before)
        fail_job(add_job(state->planned, path), "the folder holds no *.onnx or *.onnx.gz file");
}

/* Adds what exists of `path`, matching the wildcards from `start` on as a POSIX shell would. */
static void add_matches(planner *state, const char *path, size_t start)
{
    if (!path[start]) {
        if (pf_file_exists(path))
            add_path(state, path);
        return;
    }
    size_t length = strcspn(path + start, PF_SEPARATORS);
    const char *rest = path + start + length;
    char *folder = format_text("%.*s.", (int)start, path);
    char *wildcard = format_text("%.*s", (int)length, path + start);
    name_list entries = {0};
    if (pf_is_wildcard(wildcard))
        list_folder(folder, &entries);
    else
        add_matches(state, path, start + length + (*rest != '\0'));
    for (size_t i = 0; i < entries.count; i++) {
        const char *name = entries.names[i];
        if ((name[0] == '.' && wildcard[0] != '.') || !pf_wildcard_matches(wildcard, name))
            continue;
        char *match = format_text("%.*s%s%s", (int)start, path, name, rest);
        add_matches(state, match, start + strlen(name));
        free(match);
    }
    name_list_free(&entries);
    free(wildcard);
    free(folder);
}

/* A wildcard that matches nothing stands for itself, and is then reported as missing. */
static void add_operand(planner *state, const char *operand)
{
    size_t before = state->planned->count;
    if (pf_is_wildcard(operand))
        add_matches(state, operand, pf_path_root_length(operand));
    if (state->planned->count == before)
        add_path(state, operand);
}

static bool check_destination(planner *state)
{
    const request *asked = state->asked;
    if (asked->output && is_folder(asked->output))
        return REFUSE("%s is a folder; use --out-dir to write into it", asked->output);
    if (asked->output && asked->operand_count > 0 && is_folder(asked->operands[0]))
        return REFUSE("-o takes one model, and %s is a folder; use --out-dir", asked->operands[0]);
    state->out_dir_exists = asked->out_dir && pf_file_stat(asked->out_dir, &state->out_dir);
    if (state->out_dir_exists && state->out_dir.kind != PF_FILE_FOLDER)
        return REFUSE("--out-dir %s is not a folder", asked->out_dir);
    state->tail_dir_exists =
        asked->out_dir && asked->tail && pf_file_stat(asked->tail, &state->tail_dir);
    if (state->tail_dir_exists && state->tail_dir.kind != PF_FILE_FOLDER)
        return REFUSE("with --out-dir, --tail names a folder, and %s is none", asked->tail);
    if (!asked->relative_to)
        return true;
    if (!is_folder(asked->relative_to))
        return REFUSE("--relative-to %s is not a folder", asked->relative_to);
    char *inside = path_join(asked->relative_to, "");
    state->root = entry_path(inside);
    free(inside);
    return true;
}

bool plan_make(plan *planned, const request *asked)
{
    *planned = (plan){0};
    if (asked->command == COMMAND_VERIFY) {
        add_job(planned, asked->operands[1]);
        return true;
    }
    planner state = {.planned = planned, .asked = asked};
    bool ready = check_destination(&state);
    for (size_t i = 0; ready && i < asked->operand_count; i++)
        add_operand(&state, asked->operands[i]);
    if (ready && asked->files_from)
        ready = read_path_list(asked->files_from, asked->given[FLAG_NULL], add_path, &state);
    free(state.root);
    if (ready && asked->output && planned->count != 1)
        return REFUSE("-o takes one model, not %zu; use --out-dir", planned->count);
    if (ready && planned->count == 0 && !asked->given[FLAG_QUIET])
        complain("%s: the list is empty, so there is nothing to do", model_name(asked->files_from));
    return ready && plan_resolve_overlaps(planned);
}

void plan_free(plan *planned)
{
    for (size_t i = 0; i < planned->count; i++)
        job_free(&planned->jobs[i]);
    free(planned->jobs);
}
