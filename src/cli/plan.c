#include "cli/plan.h"

#include <dirent.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/list.h"

typedef struct planner {
    plan *planned;
    const request *asked;
    bool out_dir_exists;
    struct stat out_dir;
    char *root; /* --relative-to, resolved, and ending in a slash */
} planner;

static char *join(const char *folder, const char *name)
{
    size_t length = strlen(folder);
    return format_text("%s%s%s", folder, length > 0 && folder[length - 1] != '/' ? "/" : "", name);
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *entry_path(const char *path)
{
    const char *name = base_name(path);
    char *folder = format_text("%.*s.", (int)(name - path), path);
    char *resolved = realpath(folder, NULL);
    char *entry = resolved ? join(resolved, name) : format_text("%s", path);
    free(resolved);
    free(folder);
    return entry;
}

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

static void mirror_below_root(const planner *state, job *work)
{
    char *entry = entry_path(work->input);
    if (strncmp(entry, state->root, strlen(state->root)) == 0)
        work->output = join(state->asked->out_dir, entry + strlen(state->root));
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
        work->output = join(asked->out_dir, relative);
    else if (asked->output || asked->given[FLAG_IN_PLACE])
        work->output = format_text("%s", asked->output ? asked->output : path);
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

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int by_bytes(const struct dirent **left, const struct dirent **right)
{
    return strcmp((*left)->d_name, (*right)->d_name);
}

static void search_folder(planner *state, const char *folder, size_t prefix_length);

/* Links to folders are not followed. A broken link to a model is kept, to be reported. */
static void visit(planner *state, const char *path, size_t prefix_length)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        poolfix_error *failure = system_failure(path, "cannot look at it");
        add_job(state->planned, path)->failure = failure;
    } else if (S_ISDIR(status.st_mode)) {
        if (!state->out_dir_exists || status.st_dev != state->out_dir.st_dev ||
            status.st_ino != state->out_dir.st_ino)
            search_folder(state, path, prefix_length);
    } else if (is_model_name(base_name(path)) &&
               (S_ISREG(status.st_mode) || stat(path, &status) != 0 || S_ISREG(status.st_mode))) {
        add_model(state, path, path + prefix_length);
    }
}

static void search_folder(planner *state, const char *folder, size_t prefix_length)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_child, by_bytes);
    if (count < 0) {
        poolfix_error *failure = system_failure(folder, "cannot search the folder");
        add_job(state->planned, folder)->failure = failure;
        return;
    }
    for (int i = 0; i < count; i++) {
        char *path = join(folder, entries[i]->d_name);
        visit(state, path, prefix_length);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return !is_dash(path) && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void add_path(void *context, const char *path)
{
    planner *state = context;
    if (!is_folder(path)) {
        add_model(state, path, base_name(path));
        return;
    }
    size_t before = state->planned->count;
    size_t length = strlen(path);
    search_folder(state, path, length + (path[length - 1] != '/'));
    if (state->planned->count == before)
        fail_job(add_job(state->planned, path), "the folder holds no *.onnx or *.onnx.gz file");
}

static bool check_destination(planner *state)
{
    const request *asked = state->asked;
    if (asked->output && is_folder(asked->output))
        return REFUSE("%s is a folder; use --out-dir to write into it", asked->output);
    if (asked->output && asked->operand_count > 0 && is_folder(asked->operands[0]))
        return REFUSE("-o takes one model, and %s is a folder; use --out-dir", asked->operands[0]);
    state->out_dir_exists = asked->out_dir && stat(asked->out_dir, &state->out_dir) == 0;
    if (state->out_dir_exists && !S_ISDIR(state->out_dir.st_mode))
        return REFUSE("--out-dir %s is not a folder", asked->out_dir);
    if (!asked->relative_to)
        return true;
    if (!is_folder(asked->relative_to))
        return REFUSE("--relative-to %s is not a folder", asked->relative_to);
    char *inside = join(asked->relative_to, "");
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
        add_path(&state, asked->operands[i]);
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
