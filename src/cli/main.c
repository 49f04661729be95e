#include <ctype.h>
#include <errno.h>

#include "cli/batch.h"
#include "cli/python.h"
#include "cli/signals.h"
#include "system/file.h"
#include "system/process.h"

#define ALL_OPERATORS "operators"

/* Prints and frees what a call returned. */
static exit_code print_answer(poolfix_status status, char **text, poolfix_error **error)
{
    if (!succeeded(status, error))
        return EXIT_TROUBLE;
    fputs(*text, stdout);
    poolfix_free(*text);
    return EXIT_CLEAN;
}

/* A finding's code has no dot or slash, so a mistyped file name is not taken for one. */
static bool names_model(const request *asked)
{
    const char *word = asked->operands[0];
    return word && (asked->operand_count == 2 || is_dash(word) ||
                    strpbrk(word, "." PF_SEPARATORS) || pf_file_exists(word));
}

/* An operator starts with a capital, and no finding's code does. */
static bool names_operators(const request *asked)
{
    const char *word = asked->operands[0];
    return word && !names_model(asked) &&
           (isupper((unsigned char)*word) || strcmp(word, ALL_OPERATORS) == 0);
}

static exit_code explain(const request *asked)
{
    char *text = NULL;
    poolfix_error *error = NULL;
    if (names_operators(asked)) {
        const char *op_type =
            strcmp(asked->operands[0], ALL_OPERATORS) == 0 ? NULL : asked->operands[0];
        return print_answer(
            poolfix_explain_operator(op_type, asked->options, asked->format, &text, &error), &text,
            &error);
    }
    if (asked->format != POOLFIX_FORMAT_TEXT) {
        complain("explain takes --format only with an operator");
        return EXIT_TROUBLE;
    }
    if (!names_model(asked))
        return print_answer(poolfix_explain_code(asked->operands[0], &text, &error), &text, &error);

    poolfix_model *model = NULL;
    poolfix_status status = load_model(asked->operands[0], &model, &error);
    if (status == POOLFIX_OK)
        status = poolfix_explain_model(model, asked->operands[1], asked->options, &text, &error);
    poolfix_model_free(model);
    return print_answer(status, &text, &error);
}

static exit_code list_targets(const request *asked)
{
    char *text = NULL;
    poolfix_error *error = NULL;
    return print_answer(
        poolfix_options_describe_targets(asked->options, asked->format, &text, &error), &text,
        &error);
}

static exit_code use_kit(const request *asked)
{
    char *text = NULL;
    poolfix_error *error = NULL;
    const char *kit = asked->operands[0];
    poolfix_status status =
        asked->command == COMMAND_PROBE
            ? poolfix_probe(kit, &text, &error)
            : poolfix_learn(kit, asked->output, asked->tolerance, &text, &error);
    return print_answer(status, &text, &error);
}

static exit_code process_models(const request *asked)
{
    plan planned;
    exit_code code = plan_make(&planned, asked) ? batch_run(&planned, asked) : EXIT_TROUBLE;
    plan_free(&planned);
    return code;
}

static exit_code run(const request *asked, char *const *arguments)
{
    if (asked->given[FLAG_HELP])
        print_help(asked->command, stdout);
    else if (asked->given[FLAG_VERSION])
        printf("poolfix %s\n", poolfix_version());
    else if (asked->given[FLAG_RUN] || asked->given[FLAG_RUNNER])
        return run_in_python(asked->given[FLAG_RUN] ? "--run" : "--runner", arguments);
    else if (asked->command == COMMAND_EXPLAIN)
        return explain(asked);
    else if (asked->command == COMMAND_TARGETS)
        return list_targets(asked);
    else if (asked->command == COMMAND_PROBE || asked->command == COMMAND_LEARN)
        return use_kit(asked);
    else
        return process_models(asked);
    return EXIT_CLEAN;
}

static bool flush_report(void)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    /* A reader such as `head` has simply seen enough. */
    if (errno != EPIPE && errno != 0)
        complain("cannot write the report: %s", pf_reason_for(errno).text);
    return false;
}

int main(int argc, char **argv)
{
    if (!pf_process_start(&argc, &argv))
        out_of_memory();
    if (argc > 1 && strcmp(argv[1], commands[COMMAND_COMPARE].name) == 0)
        return run_in_python(argv[1], argv + 1);
    signals_install();
    request asked;
    exit_code code = request_parse(&asked, argc, argv) ? run(&asked, argv + 1) : EXIT_TROUBLE;
    request_free(&asked);
    return (int)(flush_report() ? code : EXIT_TROUBLE);
}
