/* Fixes one model through the public header, and lists the findings.
 *
 *     cc fix_model.c $(pkg-config --cflags --libs poolfix) -o fix_model
 *     ./fix_model ceil_mode.onnx fixed.onnx [TARGETS]
 */
#include <poolfix.h>
#include <stdio.h>

static void print_findings(const poolfix_report *report)
{
    for (size_t i = 0; i < poolfix_report_count(report); i++) {
        const poolfix_finding *finding = poolfix_report_finding(report, i);
        const char *node = poolfix_finding_node(finding);
        printf("%s %s at %s: %s\n", poolfix_finding_fixed(finding) ? "fixed" : "left",
               poolfix_finding_code(finding), node ? node : "the model",
               poolfix_finding_message(finding));
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s MODEL OUTPUT [TARGETS]\n", argv[0]);
        return 2;
    }
    poolfix_options *options = poolfix_options_new();
    if (!options)
        return 2;
    poolfix_model *model = NULL;
    poolfix_report *report = NULL;
    poolfix_error *error = NULL;

    /* Only POOLFIX_OK is zero, so this stops at the first failure. */
    bool failed = (argc == 4 && poolfix_options_add_targets(options, argv[3], &error)) ||
                  poolfix_model_load(argv[1], &model, &error) ||
                  poolfix_fix(model, options, &report, &error) ||
                  poolfix_model_save(model, argv[2], &error);
    int status = 2;
    if (failed) {
        fprintf(stderr, "%s\n", poolfix_error_message(error));
    } else {
        print_findings(report);
        status = poolfix_report_remaining(report, POOLFIX_LEVEL_ERROR) > 0;
    }

    poolfix_error_free(error);
    poolfix_report_free(report);
    poolfix_model_free(model);
    poolfix_options_free(options);
    return status;
}
