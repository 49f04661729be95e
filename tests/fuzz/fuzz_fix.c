/* Runs the commands on a model, with options that its model_version field chooses. */
#include "base/text.h"
#include "fuzz.h"

/* Takes one of `count` choices off the number. */
static unsigned choose(uint64_t *choices, unsigned count)
{
    unsigned choice = (unsigned)(*choices % count);
    *choices /= count;
    return choice;
}

/* Options that lower the opset, mend operators or bring in the forms for devices. */
static void choose_needs(uint64_t *choices, poolfix_options *options)
{
    static const char *const targets[] = {NULL,  NULL,   "opencv@4.7", "openvino@2023.1",
                                          "qnn", "ncnn", "k230"};
    static const int opsets[] = {0, 0, 11, 13, 17};
    const char *target = targets[choose(choices, PF_COUNT(targets))];
    int opset = opsets[choose(choices, PF_COUNT(opsets))];
    if (target)
        poolfix_options_add_targets(options, target, NULL);
    if (opset)
        poolfix_options_set_max_opset(options, opset, NULL);
    if (choose(choices, 4) == 3)
        poolfix_options_add_traced_shape(options, "1,3,24,32", NULL);
}

static poolfix_options *choose_options(uint64_t *choices, bool *reshapes)
{
    static const char *const targets[] = {NULL, "onnxruntime", "openvino", "opencv", "tvm", "all"};
    static const char *const shapes[] = {NULL, NULL, NULL, "1,3,H,W", "2,3,41,18", "N,2,7,7"};
    static const int opsets[] = {0, 0, 0, 19, 22};
    poolfix_options *options = poolfix_options_new();
    poolfix_options_set_strategy(options, (poolfix_strategy)choose(choices, 3), NULL);
    poolfix_options_set_guess(options, choose(choices, 2));
    const char *target = targets[choose(choices, PF_COUNT(targets))];
    const char *shape = shapes[choose(choices, PF_COUNT(shapes))];
    int opset = opsets[choose(choices, PF_COUNT(opsets))];
    if (target)
        poolfix_options_add_targets(options, target, NULL);
    if (shape)
        poolfix_options_add_input_shape(options, shape, NULL);
    if (opset)
        poolfix_options_set_opset(options, opset, NULL);
    choose_needs(choices, options);
    *reshapes = shape != NULL;
    return options;
}

static bool check_no_controls(void *context, const char *text, size_t size)
{
    (void)context;
    for (size_t i = 0; i < size; i++)
        require((unsigned char)text[i] >= ' ' || text[i] == '\n', "control characters are escaped");
    return true;
}

static void render_and_free(poolfix_report *report, poolfix_format format)
{
    poolfix_renderer *renderer = poolfix_renderer_new(format, 0, check_no_controls, NULL);
    require(poolfix_renderer_add(renderer, report, NULL, NULL) == POOLFIX_OK &&
                poolfix_renderer_finish(renderer, NULL) == POOLFIX_OK,
            "a report can be rendered");
    poolfix_renderer_free(renderer);
    poolfix_report_free(report);
}

/* A model may be refused, but a small one never needs all the memory there is. */
static bool went_well(poolfix_status status)
{
    require(status != POOLFIX_ERROR_MEMORY, "memory is bounded");
    return status == POOLFIX_OK;
}

/* One of the commands that only look. */
static void inspect(pf_model *original, pf_model *fixed, const poolfix_options *options,
                    uint64_t choices)
{
    poolfix_report *report = NULL;
    char *text = NULL;
    switch (choose(&choices, 3)) {
    case 0:
        went_well(poolfix_verify(original, fixed, options, &report, NULL));
        break;
    case 1:
        went_well(poolfix_check(fixed, options, &report, NULL));
        break;
    default:
        if (went_well(poolfix_explain_model(original, NULL, options, &text, NULL)))
            check_no_controls(NULL, text, strlen(text));
    }
    poolfix_report_free(report);
    poolfix_free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pf_model *model = try_load(data, size);
    if (!model)
        return 0;
    uint64_t choices = (uint64_t)model->proto->model_version;
    bool reshapes;
    poolfix_options *options = choose_options(&choices, &reshapes);
    poolfix_report *report = NULL;
    if (went_well((reshapes ? poolfix_reshape : poolfix_fix)(model, options, &report, NULL))) {
        bool refused = poolfix_report_refused(report);
        render_and_free(report, (poolfix_format)choose(&choices, 3));
        if (!refused) {
            saved_copy fixed = save_and_load(model);
            pf_model *original = try_load(data, size);
            inspect(original, fixed.model, options, choices);
            poolfix_model_free(original);
            free_copy(fixed);
        }
    }
    poolfix_options_free(options);
    poolfix_model_free(model);
    return 0;
}
