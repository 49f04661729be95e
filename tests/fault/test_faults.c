/* Fails each allocation and each system call in turn. Every run must end in the right result or
 * a clean error, with no leak, no stray file and no damaged one. */
#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../unit/unit.h"
#include "inject.h"

typedef struct contents {
    size_t size;
    char bytes[1 << 17];
} contents;

/* The model's weights are the start of weights.bin, which is made long enough for bulk copies. */
static contents plain_model, external_model, compressed_model, weights;
static char folder[] = "/tmp/poolfix-faults-XXXXXX";

static bool read_file(const char *path, contents *file)
{
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return false;
    file->size = fread(file->bytes, 1, sizeof file->bytes, stream);
    return fclose(stream) == 0;
}

static void write_file(const char *path, const contents *file)
{
    unlink(path);
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(file->bytes, 1, file->size, stream), file->size);
    assert_int_equal(fclose(stream), 0);
}

static bool same(const contents *left, const contents *right)
{
    return left->size == right->size && memcmp(left->bytes, right->bytes, left->size) == 0;
}

static bool file_holds(const char *path, const contents *expected)
{
    static contents actual;
    return read_file(path, &actual) && same(&actual, expected);
}

static int count_files(const char *path)
{
    DIR *listing = opendir(path);
    assert_non_null(listing);
    int count = -2;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count;
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 24; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* ---- The harness ---- */

typedef struct scenario scenario;
struct scenario {
    /* Returns whether all went well. `result` is what must then be the same in every run. */
    bool (*run)(const scenario *self, contents *result, poolfix_error **error);
    void (*arrange)(const scenario *self);
    void (*inspect)(const scenario *self, bool succeeded, contents *result);
    const contents *model;
    const char *input, *output;
    poolfix_strategy strategy;
    poolfix_format format;
    const char *input_shape;
};

static bool attempt(const scenario *subject, fault_plan plan, contents *result)
{
    if (subject->arrange)
        subject->arrange(subject);
    int descriptors = count_descriptors();
    poolfix_error *error = NULL;
    result->size = 0;

    faults = plan;
    bool succeeded = subject->run(subject, result, &error);
    faults.kind = FAULT_NONE;

    if (!succeeded) {
        if (!faults.struck)
            fail_msg("%s", poolfix_error_message(error));
        bool is_memory = plan.kind == FAULT_ALLOCATION;
        assert_int_equal(poolfix_error_status(error),
                         is_memory ? POOLFIX_ERROR_MEMORY : POOLFIX_ERROR_IO);
        assert_non_null(strstr(poolfix_error_message(error), is_memory ? "memory" : "No space"));
    }
    poolfix_error_free(error);
    assert_int_equal(faults.live_blocks, 0);
    assert_int_equal(count_descriptors(), descriptors);
    if (subject->inspect)
        subject->inspect(subject, succeeded, result);
    return succeeded;
}

static void fail_each_in_turn(const scenario *subject, fault_plan plan)
{
    static contents expected;
    static contents result;
    assert_true(attempt(subject, (fault_plan){0}, &expected));
    assert_true(expected.size > 0);
    long failures = 0;
    do {
        if (!attempt(subject, plan, &result))
            failures++;
        else if (!same(&result, &expected))
            fail_msg("the failure of call %ld silently changed the result", plan.calls_to_spare);
        /* The targets make the same few calls for each of thousands of clauses. */
        plan.calls_to_spare += 1 + (plan.in_targets ? plan.calls_to_spare / 100 : 0);
    } while (faults.struck);
    assert_true(failures > 2);
    print_message("%ld calls failed in turn\n", failures);
}

/* ---- From file to file ---- */

static void arrange_files(const scenario *self)
{
    write_file(self->input, self->model);
    if (strcmp(self->input, self->output) != 0)
        write_file(self->output, self->model);
    unlink("out/weights.bin");
}

static bool fix_file(const scenario *self, contents *result, poolfix_error **error)
{
    (void)result;
    poolfix_model *model = NULL;
    poolfix_report *report = NULL;
    bool done = poolfix_model_load(self->input, &model, error) == POOLFIX_OK &&
                poolfix_fix(model, NULL, &report, error) == POOLFIX_OK &&
                poolfix_model_save(model, self->output, error) == POOLFIX_OK;
    poolfix_report_free(report);
    poolfix_model_free(model);
    return done;
}

static void inspect_files(const scenario *self, bool succeeded, contents *result)
{
    assert_true(read_file(self->output, result));
    assert_int_equal(same(result, self->model), !succeeded);
    bool has_data = access("out/weights.bin", F_OK) == 0;
    assert_int_equal(count_files("out"), 1 + has_data);
    assert_true(!has_data || file_holds("out/weights.bin", &weights));
    if (strcmp(self->input, self->output) == 0) {
        assert_false(faults.renamed_unsynced);
    } else {
        assert_true(has_data || !succeeded);
        assert_true(file_holds(self->input, self->model));
    }
}

static void fail_on_files(const contents *model, const char *input)
{
    scenario subject = {.run = fix_file,
                        .arrange = arrange_files,
                        .inspect = inspect_files,
                        .model = model,
                        .input = input,
                        .output = "out/model.onnx"};
    fail_each_in_turn(&subject, (fault_plan){.kind = FAULT_ALLOCATION, .posix_only = true});
    for (int variant = 0; variant < 4; variant++)
        fail_each_in_turn(&subject, (fault_plan){.kind = FAULT_SYSTEM_CALL,
                                                 .lasting = variant & 1,
                                                 .posix_only = variant & 2});
}

static void gzip_in_place(void **state)
{
    (void)state;
    fail_on_files(&compressed_model, "out/model.onnx");
}

static void external_data_to_another_folder(void **state)
{
    (void)state;
    fail_on_files(&external_model, "model.onnx");
}

/* ---- Another writer ---- */

static bool put_newer_model(void *unused)
{
    (void)unused;
    write_file("newer.onnx", &external_model);
    return rename("newer.onnx", "model.onnx") != 0;
}

static poolfix_model *fixed_model(void)
{
    write_file("model.onnx", &plain_model);
    poolfix_model *model = NULL;
    poolfix_report *report = NULL;
    assert_int_equal(poolfix_model_load("model.onnx", &model, NULL), POOLFIX_OK);
    assert_int_equal(poolfix_fix(model, NULL, &report, NULL), POOLFIX_OK);
    poolfix_report_free(report);
    return model;
}

static void a_newer_model_is_never_replaced(void **state)
{
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        poolfix_model *model = fixed_model();
        if (variant & 1)
            poolfix_model_set_cancel(model, put_newer_model, NULL); /* in the midst of the save */
        else
            put_newer_model(NULL);
        poolfix_error *error = NULL;
        const char *path = variant & 2 ? "model.onnx" : "out/../model.onnx";
        assert_int_equal(poolfix_model_save(model, path, &error), POOLFIX_ERROR_IO);
        assert_non_null(strstr(poolfix_error_message(error), "the newer file is kept"));
        assert_true(file_holds("model.onnx", &external_model));
        assert_int_equal(count_files("."), 3);
        poolfix_error_free(error);
        poolfix_model_free(model);
    }
}

static void a_model_may_replace_its_own_save(void **state)
{
    (void)state;
    poolfix_model *model = fixed_model();
    for (int round = 0; round < 3; round++)
        assert_int_equal(poolfix_model_save(model, "model.onnx", NULL), POOLFIX_OK);
    poolfix_model_free(model);
}

/* ---- The other commands, in memory ---- */

static bool collect(void *context, const char *text, size_t size)
{
    contents *result = context;
    assert_true(size <= sizeof result->bytes - result->size);
    memcpy(result->bytes + result->size, text, size);
    result->size += size;
    return true;
}

static bool have(const void *object, poolfix_error **error)
{
    if (!object)
        *error = poolfix_error_new(POOLFIX_ERROR_MEMORY, "out of memory");
    return object != NULL;
}

static bool load(const scenario *self, poolfix_model **model, poolfix_error **error)
{
    return poolfix_model_load_bytes(self->model->bytes, self->model->size, "m", model, error) ==
           POOLFIX_OK;
}

static bool render(const scenario *self, const poolfix_report *report, contents *result,
                   poolfix_error **error)
{
    poolfix_renderer *renderer = poolfix_renderer_new(self->format, 0, collect, result);
    bool done = have(renderer, error) &&
                poolfix_renderer_add(renderer, report, NULL, error) == POOLFIX_OK &&
                poolfix_renderer_finish(renderer, error) == POOLFIX_OK;
    poolfix_renderer_free(renderer);
    return done;
}

static bool rewrite(const scenario *self, contents *result, poolfix_error **error)
{
    poolfix_options *options = poolfix_options_new();
    poolfix_model *model = NULL;
    poolfix_report *report = NULL;
    void *bytes = NULL;
    size_t size = 0;
    const char *shape = self->input_shape;
    bool done =
        have(options, error) &&
        poolfix_options_set_strategy(options, self->strategy, error) == POOLFIX_OK &&
        (!shape || poolfix_options_add_input_shape(options, shape, error) == POOLFIX_OK) &&
        load(self, &model, error) &&
        (shape ? poolfix_reshape : poolfix_fix)(model, options, &report, error) == POOLFIX_OK &&
        poolfix_model_save_bytes(model, &bytes, &size, error) == POOLFIX_OK &&
        collect(result, bytes, size) && render(self, report, result, error);
    poolfix_free(bytes);
    poolfix_report_free(report);
    poolfix_model_free(model);
    poolfix_options_free(options);
    return done;
}

static bool look(const scenario *self, contents *result, poolfix_error **error)
{
    poolfix_model *model = NULL;
    poolfix_model *twin = NULL;
    poolfix_report *checked = NULL;
    poolfix_report *verified = NULL;
    char *drawing = NULL;
    bool done = load(self, &model, error) && load(self, &twin, error) &&
                poolfix_check(model, NULL, &checked, error) == POOLFIX_OK &&
                poolfix_verify(model, twin, NULL, &verified, error) == POOLFIX_OK &&
                poolfix_explain_model(model, NULL, NULL, &drawing, error) == POOLFIX_OK &&
                collect(result, drawing, strlen(drawing)) && render(self, checked, result, error) &&
                render(self, verified, result, error);
    poolfix_free(drawing);
    poolfix_report_free(verified);
    poolfix_report_free(checked);
    poolfix_model_free(twin);
    poolfix_model_free(model);
    return done;
}

static void commands_in_memory(void **state)
{
    (void)state;
    const scenario subjects[] = {
        {rewrite, .model = &plain_model, .strategy = POOLFIX_STRATEGY_OPSET19,
         .format = POOLFIX_FORMAT_SARIF},
        {rewrite, .model = &plain_model, .strategy = POOLFIX_STRATEGY_PAD,
         .format = POOLFIX_FORMAT_JSON, .input_shape = "1,2,H,W"},
        {look, .model = &plain_model},
    };
    for (size_t i = 0; i < PF_COUNT(subjects); i++)
        fail_each_in_turn(&subjects[i], (fault_plan){.kind = FAULT_ALLOCATION});
}

static bool list_targets(const scenario *self, contents *result, poolfix_error **error)
{
    char *text = NULL;
    bool done = poolfix_describe_targets(self->format, &text, error) == POOLFIX_OK &&
                collect(result, text, strlen(text));
    poolfix_free(text);
    return done;
}

static void loading_targets(void **state)
{
    (void)state;
    fail_each_in_turn(&(scenario){.run = list_targets},
                      (fault_plan){.kind = FAULT_ALLOCATION, .in_targets = true});
}

static bool add_rules(const scenario *self, contents *result, poolfix_error **error)
{
    (void)self;
    poolfix_options *options = poolfix_options_new();
    bool done = have(options, error) &&
                poolfix_options_add_rules(options, "rules", error) == POOLFIX_OK &&
                collect(result, "added", strlen("added"));
    poolfix_options_free(options);
    return done;
}

static void reading_rules(void **state)
{
    (void)state;
    assert_int_equal(mkdir("rules", 0700), 0);
    FILE *file = fopen("rules/abs.mend", "w");
    fputs("format poolfix-rule/1\nsays so\nmatch y = Abs (x) write n = Neg (x) y = Max (x, n)\n"
          "example 13 (float[2] x) => (float[2] y) { y = Abs (x) }",
          file);
    fclose(file);
    fail_each_in_turn(&(scenario){.run = add_rules}, (fault_plan){.kind = FAULT_ALLOCATION});
    assert_int_equal(remove("rules/abs.mend") | remove("rules"), 0);
}

static int enter_folder(void **state)
{
    (void)state;
    json_set_alloc_funcs(malloc, free);
    weights.size = 100000;
    for (size_t i = 0; i < weights.size; i++)
        weights.bytes[i] = (char)(i % 61);
    if (!read_file("tests/cases/files/plain.onnx", &plain_model) ||
        !read_file("tests/cases/files/plain.onnx.gz", &compressed_model) ||
        !read_file("tests/cases/files/external.onnx", &external_model) || !mkdtemp(folder) ||
        chdir(folder) != 0 || mkdir("out", 0777) != 0)
        return -1;
    write_file("weights.bin", &weights);
    return 0;
}

static int remove_folder(void **state)
{
    (void)state;
    const char *made[] = {"out/model.onnx", "out/weights.bin", "out", "model.onnx", "weights.bin"};
    for (size_t i = 0; i < PF_COUNT(made); i++)
        remove(made[i]);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_in_place),
        cmocka_unit_test(external_data_to_another_folder),
        cmocka_unit_test(commands_in_memory),
        cmocka_unit_test(loading_targets),
        cmocka_unit_test(reading_rules),
        cmocka_unit_test(a_newer_model_is_never_replaced),
        cmocka_unit_test(a_model_may_replace_its_own_save),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
