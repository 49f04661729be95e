#include "cli/request.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>

#include "system/file.h"
#include "system/folder.h"

enum {
    OPERAND = 1,           /* what getopt returns for an argument that is no flag */
    FIRST_LONG_FLAG = 256, /* past every letter */
};

/* ---- Values ---- */

/* The position of `word` in a list such as "a|b|c", or -1. */
static int find_choice(const char *choices, const char *word)
{
    for (int index = 0; *choices; index++) {
        size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncmp(choices, word, length) == 0)
            return index;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

/* Turns a choice into its position, and reads a number. Other values are left for their flag. */
static bool parse_value(const flag_syntax *flag, const char *value, int *number)
{
    if (!*value)
        return REFUSE("--%s needs a value: %s", flag->name, flag->value);
    if (strchr(flag->value, '|')) {
        *number = find_choice(flag->value, value);
        return *number >= 0 || REFUSE("--%s takes %s, not '%s'", flag->name, flag->value, value);
    }
    if (strcmp(flag->value, "N") != 0)
        return true;
    char *end;
    long long parsed = strtoll(value, &end, 10);
    if (*end || parsed < 1 || parsed > INT_MAX)
        return REFUSE("--%s takes a positive number, not '%s'", flag->name, value);
    *number = (int)parsed;
    return true;
}

static bool set_path(const char **path, flag_id id, const char *value)
{
    if (*path)
        return REFUSE("--%s is given twice", flags[id].name);
    *path = value;
    return true;
}

static bool set_tolerance(request *asked, const char *value)
{
    char *end;
    asked->tolerance = strtod(value, &end);
    return (!*end && asked->tolerance > 0) ||
           REFUSE("--tolerance takes a positive number, not '%s'", value);
}

/* Hands a flag to the library's options, if it is one of theirs. */
static poolfix_status set_option(poolfix_options *options, flag_id id, const char *value,
                                 int number, poolfix_error **error)
{
    switch (id) {
    case FLAG_STRATEGY:
        return poolfix_options_set_strategy(options, (poolfix_strategy)number, error);
    case FLAG_RULES:
        return poolfix_options_add_rules(options, value, error);
    case FLAG_OPSET:
        return poolfix_options_set_opset(options, number, error);
    case FLAG_MAX_OPSET:
        return poolfix_options_set_max_opset(options, number, error);
    case FLAG_INPUT_SHAPE:
        return poolfix_options_add_input_shape(options, value, error);
    case FLAG_TRACED_SHAPE:
        return poolfix_options_add_traced_shape(options, value, error);
    case FLAG_RESAMPLE:
        return poolfix_options_set_resampling(options, (poolfix_resampling)number, error);
    case FLAG_KEEP:
        return poolfix_options_add_keep(options, value, error);
    case FLAG_FAIL_ON:
        return poolfix_options_set_fail_on(options, (poolfix_level)number, error);
    case FLAG_GUESS:
        poolfix_options_set_guess(options, true);
        return POOLFIX_OK;
    case FLAG_ANY_SIZE:
        poolfix_options_set_any_size(options, true);
        return POOLFIX_OK;
    default:
        return POOLFIX_OK;
    }
}

static bool take_flag(request *asked, flag_id id, const char *value)
{
    int number = 0;
    if (flags[id].value && !parse_value(&flags[id], value, &number))
        return false;
    asked->given[id] = true;
    poolfix_error *error = NULL;
    switch (id) {
    case FLAG_OUTPUT:
        return set_path(&asked->output, id, value);
    case FLAG_OUT_DIR:
        return set_path(&asked->out_dir, id, value);
    case FLAG_TAIL:
        poolfix_options_set_tail(asked->options, true);
        return set_path(&asked->tail, id, value);
    case FLAG_RELATIVE_TO:
        return set_path(&asked->relative_to, id, value);
    case FLAG_FILES_FROM:
        return set_path(&asked->files_from, id, value);
    case FLAG_TARGET:
        asked->targets[asked->target_count++] = value;
        return true;
    case FLAG_FORMAT:
        asked->format = (poolfix_format)number;
        return true;
    case FLAG_COLOR:
        asked->color = (color_choice)number;
        return true;
    case FLAG_TOLERANCE:
        asked->tolerance_text = value;
        return true;
    case FLAG_JOBS:
        asked->jobs = number;
        return true;
    default:
        return succeeded(set_option(asked->options, id, value, number, &error), &error);
    }
}

/* ---- Arguments ---- */

static bool take_operand(request *asked, const char *word)
{
    if (asked->command != COMMAND_NONE) {
        asked->operands[asked->operand_count++] = word;
        return true;
    }
    if (strcmp(word, "help") == 0)
        return take_flag(asked, FLAG_HELP, "");
    for (command_id id = 0; id < COMMAND_COUNT; id++) {
        if (strcmp(word, commands[id].name) == 0) {
            asked->command = id;
            return true;
        }
    }
    if (pf_file_exists(word))
        return REFUSE("a command must come first, as in `poolfix check %s`", word);
    return REFUSE("'%s' is not a command; `poolfix --help` lists them", word);
}

static flag_id flag_for(int code)
{
    if (code >= FIRST_LONG_FLAG)
        return (flag_id)(code - FIRST_LONG_FLAG);
    flag_id id = 0;
    while (id < FLAG_COUNT && (code == 0 || flags[id].letter != code))
        id++;
    return id;
}

static bool refuse_flag(int code, const char *argument)
{
    flag_id id = flag_for(optopt);
    if (code == ':')
        return REFUSE("--%s needs a value: %s", flags[id].name, flags[id].value);
    if (id != FLAG_COUNT)
        return REFUSE("--%s takes no value", flags[id].name);
    if (optopt)
        return REFUSE("unknown option '-%c'; `poolfix --help` lists them", optopt);
    return REFUSE("unknown option '%s'; `poolfix --help` lists them", argument);
}

static void describe_flags(struct option *long_flags, char *letters)
{
    /* Operands come in their order, whatever POSIXLY_CORRECT says, and errors are ours to print. */
    *letters++ = '-';
    *letters++ = ':';
    for (flag_id id = 0; id < FLAG_COUNT; id++) {
        int takes = flags[id].value ? required_argument : no_argument;
        long_flags[id] =
            (struct option){flags[id].name, id == FLAG_COLOR ? optional_argument : takes, NULL,
                            FIRST_LONG_FLAG + (int)id};
        if (flags[id].letter)
            *letters++ = flags[id].letter;
        if (flags[id].letter && flags[id].value)
            *letters++ = ':';
    }
}

/* A bare --color means always, and its value may follow without "=". */
static const char *color_value(int argc, char **argv)
{
    if (optind < argc && find_choice(flags[FLAG_COLOR].value, argv[optind]) >= 0)
        return argv[optind++];
    return "always";
}

/* One --input-shape may be followed by several shapes, as in onnxsim. */
static bool is_another_shape(const char *word)
{
    const char *colon = strrchr(word, ':');
    return colon && !strpbrk(colon, "." PF_SEPARATORS) && !pf_file_exists(word);
}

static bool take_arguments(request *asked, int argc, char **argv)
{
    struct option long_flags[FLAG_COUNT + 1] = {0};
    char letters[2 * FLAG_COUNT + 3] = {0};
    describe_flags(long_flags, letters);

    flag_id previous = FLAG_COUNT;
    for (int code; (code = getopt_long(argc, argv, letters, long_flags, NULL)) != -1;) {
        if (code == '?' || code == ':')
            return refuse_flag(code, argv[optind - 1]);
        flag_id id = flag_for(code);
        const char *value = optarg ? optarg : id == FLAG_COLOR ? color_value(argc, argv) : "";
        bool after_shape = previous == FLAG_INPUT_SHAPE || previous == FLAG_TRACED_SHAPE;
        if (code == OPERAND && after_shape && is_another_shape(value))
            id = previous;
        if (!(id == FLAG_COUNT ? take_operand(asked, value) : take_flag(asked, id, value)))
            return false;
        previous = id;
    }
    for (; optind < argc; optind++) {
        if (!take_operand(asked, argv[optind]))
            return false;
    }
    return true;
}

/* They come last, since a target file may name the quirks of any --rules. */
static bool take_targets(const request *asked)
{
    poolfix_error *error = NULL;
    for (size_t i = 0; i < asked->target_count; i++)
        if (!succeeded(poolfix_options_add_targets(asked->options, asked->targets[i], &error),
                       &error))
            return false;
    return true;
}

/* ---- Combinations ---- */

static bool check_operands(const request *asked)
{
    size_t count = asked->operand_count;
    bool fits;
    switch (asked->command) {
    case COMMAND_VERIFY:
        fits = count == 2;
        break;
    case COMMAND_EXPLAIN:
        fits = count <= 2;
        break;
    case COMMAND_TARGETS:
        fits = count == 0;
        break;
    case COMMAND_PROBE:
        fits = count == 1 && *asked->operands[0];
        break;
    case COMMAND_LEARN:
        fits = count == 1 && asked->output;
        break;
    default:
        fits = count > 0 || asked->files_from;
    }
    const command_syntax *command = &commands[asked->command];
    return fits || REFUSE("usage: poolfix %s %s", command->name, command->operands);
}

static bool check_standard_input(const request *asked)
{
    size_t uses = 0;
    for (size_t i = 0; i < asked->operand_count; i++)
        uses += is_dash(asked->operands[i]);
    if (uses > 0 && (asked->out_dir || asked->given[FLAG_IN_PLACE]))
        return REFUSE("a model from standard input has no name; write it with -o");
    if (uses + is_dash(asked->files_from) > 1)
        return REFUSE("standard input can be read only once");
    if (uses > 0 && pf_file_is_terminal(PF_STDIN))
        return REFUSE("standard input is a terminal; name a model, or pipe one in");
    return true;
}

static bool check_tail(const request *asked)
{
    if (asked->given[FLAG_IN_PLACE])
        return REFUSE("--tail goes with -o, --out-dir or --dry-run, and not with --in-place");
    if (is_stdout(asked->output) || is_stdout(asked->tail))
        return REFUSE("a front and its tail need a file each, and cannot go through a pipe");
    return asked->target_count > 0 ||
           REFUSE("--tail needs a device to cut for; name it with --target");
}

static bool check_destination(const request *asked)
{
    const bool *given = asked->given;
    int destinations =
        given[FLAG_OUTPUT] + given[FLAG_OUT_DIR] + given[FLAG_IN_PLACE] + given[FLAG_DRY_RUN];
    if (destinations != 1)
        return REFUSE("%s needs exactly one of -o FILE, --out-dir DIR, --in-place and --dry-run",
                      commands[asked->command].name);
    if (asked->tail && !check_tail(asked))
        return false;
    if (asked->relative_to && !asked->out_dir)
        return REFUSE("--relative-to goes with --out-dir");
    if (is_stdout(asked->output) && pf_file_is_terminal(PF_STDOUT))
        return REFUSE("a binary model is not written to a terminal; redirect it, or use -o FILE");
    return true;
}

static bool check_runs(const request *asked)
{
    const bool *given = asked->given;
    bool runs = given[FLAG_RUN] || given[FLAG_RUNNER];
    flag_id last = asked->command == COMMAND_LEARN ? FLAG_TIMEOUT : FLAG_TOLERANCE;
    for (flag_id id = FLAG_DATA; !runs && id <= last; id++)
        if (given[id])
            return REFUSE("--%s goes with --run or --runner", flags[id].name);
    if (!runs && asked->command == COMMAND_PROBE && asked->output)
        return REFUSE("a target file needs a device; name it with --run or --runner");
    if (runs && (asked->operand_count != 1 || asked->files_from || asked->out_dir))
        return REFUSE("--run and --runner take one model at a time, and write it with -o");
    return !(runs && asked->tail) ||
           REFUSE("cut the tail off first, and then repair the front with --run or --runner");
}

static bool check_combination(const request *asked)
{
    if (asked->command == COMMAND_COMPARE)
        return REFUSE("compare must come before its options");
    unsigned command_bit = 1U << asked->command;
    for (flag_id id = 0; id < FLAG_COUNT; id++) {
        if (asked->given[id] && !(flags[id].commands & command_bit))
            return REFUSE("%s does not take --%s; see `poolfix %s --help`",
                          commands[asked->command].name, flags[id].name,
                          commands[asked->command].name);
    }
    if (!check_operands(asked))
        return false;
    if (asked->command == COMMAND_RESHAPE && !asked->given[FLAG_INPUT_SHAPE])
        return REFUSE("reshape needs --input-shape, such as --input-shape image:1,3,H,W");
    if (asked->given[FLAG_QUIET] && asked->given[FLAG_VERBOSE])
        return REFUSE("--quiet and --verbose exclude each other");
    if (!check_runs(asked))
        return false;
    if (asked->given[FLAG_NULL] && !asked->files_from)
        return REFUSE("-0 goes with --files-from");
    if (asked->command == COMMAND_PROBE || asked->command == COMMAND_LEARN)
        return !(is_dash(asked->operands[0]) || is_stdout(asked->output)) ||
               REFUSE("a kit and its target file need paths, and cannot go through a pipe");
    bool writes = flags[FLAG_OUTPUT].commands & command_bit;
    return (!writes || check_destination(asked)) && check_standard_input(asked);
}

bool request_parse(request *asked, int argc, char **argv)
{
    *asked = (request){
        .command = COMMAND_NONE,
        .operands = must_have(calloc((size_t)argc + 1, sizeof *asked->operands)),
        .targets = must_have(calloc((size_t)argc + 1, sizeof *asked->targets)),
        .options = must_have(poolfix_options_new()),
    };
    if (!take_arguments(asked, argc, argv) || !take_targets(asked))
        return false;
    if (asked->given[FLAG_HELP] || asked->given[FLAG_VERSION])
        return true;
    if (asked->command == COMMAND_NONE) {
        print_help(COMMAND_NONE, stderr);
        return false;
    }
    /* Python reads that of a run. */
    bool reads_tolerance = asked->command == COMMAND_LEARN && asked->tolerance_text;
    return check_combination(asked) &&
           (!reads_tolerance || set_tolerance(asked, asked->tolerance_text));
}

void request_free(request *asked)
{
    free(asked->operands);
    free(asked->targets);
    poolfix_options_free(asked->options);
}
