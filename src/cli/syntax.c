#include "cli/syntax.h"

enum {
    FIX = 1 << COMMAND_FIX,
    CHECK = 1 << COMMAND_CHECK,
    RESHAPE = 1 << COMMAND_RESHAPE,
    VERIFY = 1 << COMMAND_VERIFY,
    EXPLAIN = 1 << COMMAND_EXPLAIN,
    TARGETS = 1 << COMMAND_TARGETS,
    PROBE = 1 << COMMAND_PROBE,
    LEARN = 1 << COMMAND_LEARN,
    WRITERS = FIX | RESHAPE,
    RUNNERS = FIX | PROBE,
    BATCHES = WRITERS | CHECK,
    REPORTERS = BATCHES | VERIFY,
    ALL = REPORTERS | EXPLAIN | TARGETS | PROBE | LEARN,
    HELP_COLUMN = 28,
};

#define PATH_DETAILS \
    "PATH is a model, a folder to search for *.onnx and *.onnx.gz, or - for standard input.\n"

const command_syntax commands[COMMAND_COUNT] = {
    [COMMAND_FIX] =
        {"fix", "PATH... (-o FILE | --out-dir DIR | --in-place | --dry-run)",
         "Rewrite a model so that every target computes what PyTorch did", PATH_DETAILS,
         "  poolfix fix model.onnx -o fixed.onnx\n"
         "  poolfix fix model.onnx -o fixed.onnx --runner ./board.sh --learn board.json\n"
         "  poolfix fix models/ --out-dir fixed/ --target all\n"},
    [COMMAND_CHECK] =
        {"check", "PATH...", "Report which targets refuse a model or get it wrong, and why",
         PATH_DETAILS,
         "  poolfix check model.onnx\n"
         "  poolfix check models/ --fail-on warning --format sarif > poolfix.sarif\n"},
    [COMMAND_RESHAPE] = {"reshape", "MODEL --input-shape NAME:DIMS... -o FILE",
                         "Change a model's input size, and repair what was baked in",
                         "In DIMS a number pins an axis, and a name makes it dynamic.\n",
                         "  poolfix reshape model.onnx --input-shape image:1,3,H,W -o any.onnx\n"},
    [COMMAND_VERIFY] = {"verify", "ORIGINAL FIXED",
                        "Prove that a fixed model computes what the original meant",
                        "All else, weights included, must be unchanged.\n",
                        "  poolfix verify model.onnx fixed.onnx\n"},
    [COMMAND_EXPLAIN] =
        {"explain", "(MODEL [NODE] | CODE | OPERATOR)",
         "Describe a finding or an operator, or draw a pool's windows",
         "With no argument, every finding code is described. `operators` is a table of all.\n",
         "  poolfix explain model.onnx /stem/pool/MaxPool\n"
         "  poolfix explain extra-window\n"
         "  poolfix explain Resize\n"},
    [COMMAND_TARGETS] = {"targets", "", "List the known runtimes and their quirks",
                         "These are the names that --target takes.\n",
                         "  poolfix targets --format json\n"},
    [COMMAND_PROBE] =
        {"probe", "KIT", "Find out what a device gets wrong, with small models",
         "KIT is a folder for the cases and their answers. With --run or --runner they are run,\n"
         "and with -o all operators too, for a target file. The same command resumes.\n",
         "  poolfix probe kit --runner \"python my_board.py\" -o device.json\n"
         "  poolfix probe kit --runner ./board.sh -o device.json --operators-of model.onnx\n"},
    [COMMAND_LEARN] = {"learn", "KIT -o FILE",
                       "Make a target file from a device's answers to the kit",
                       "A case without output_0.npy counts as refused.\n",
                       "  poolfix learn kit -o device.json --tolerance 0.01\n"},
    [COMMAND_COMPARE] = {"compare", "MODEL [OPTION...]",
                         "Run a model on runtimes, and find where they differ",
                         "It needs Python; `poolfix compare --help` shows its options.\n",
                         "  poolfix compare model.onnx\n"},
};

const flag_syntax flags[FLAG_COUNT] = {
    [FLAG_OUTPUT] = {"output", "FILE", "Write here; for a model, - is stdout and .gz compresses",
                     WRITERS | PROBE | LEARN, 'o'},
    [FLAG_OUT_DIR] = {"out-dir", "DIR", "Write into this folder, mirroring the tree", WRITERS, 0},
    [FLAG_IN_PLACE] = {"in-place", NULL, "Replace each model that needs a change", WRITERS, 0},
    [FLAG_DRY_RUN] = {"dry-run", NULL, "Report, but write nothing", WRITERS, 0},
    [FLAG_TAIL] = {"tail", "FILE", "Cut off what the targets cannot run, and write it here",
                   WRITERS, 0},
    [FLAG_REPLACE_DATA] = {"replace-data", NULL, "Replace a stale data file beside the output",
                           WRITERS, 0},
    [FLAG_STRATEGY] = {"strategy", "auto|pad|opset19",
                       "Least change (default), explicit Pads, or opset 19", REPORTERS, 0},
    [FLAG_TARGET] = {"target", "LIST", "Runtimes, each as NAME, NAME@VERSION or FILE.json; or all",
                     REPORTERS | EXPLAIN | TARGETS, 0},
    [FLAG_RULES] = {"rules", "PATH", "Your own mends and quirks: a file or a folder; repeatable",
                    REPORTERS | EXPLAIN | TARGETS, 0},
    [FLAG_OPSET] = {"opset", "N", "Raise the model to opset N, from 19 to 22", REPORTERS, 0},
    [FLAG_MAX_OPSET] = {"max-opset", "N", "Lower the model to opset N, from 11 up", REPORTERS, 0},
    [FLAG_ANY_SIZE] = {"any-size", NULL, "Use only forms that hold at any input size", REPORTERS,
                       0},
    [FLAG_GUESS] = {"guess", NULL, "Act on likely faults that the file does not settle",
                    REPORTERS | EXPLAIN, 0},
    [FLAG_INPUT_SHAPE] = {"input-shape", "SHAPE", "A new shape, such as image:1,3,H,W; repeatable",
                          RESHAPE | CHECK | VERIFY, 0},
    [FLAG_TRACED_SHAPE] = {"traced-shape", "SHAPE",
                           "The shape at which an input was traced; repeatable", REPORTERS, 0},
    [FLAG_RESAMPLE] = {"resample", "bicubic|antialias|bilinear|continue|auto",
                       "How --guess resizes position tables", REPORTERS, 0},
    [FLAG_KEEP] = {"keep", "NODE", "Take this node's constants literally; repeatable", REPORTERS,
                   0},
    [FLAG_RUN] = {"run", "NAME[=PYTHON]", "Run on this runtime or simulator, by its name", RUNNERS,
                  0},
    [FLAG_RUNNER] = {"runner", "COMMAND", "Run on any device: COMMAND gets a folder with the model",
                     RUNNERS, 0},
    [FLAG_DATA] = {"data", "FILE.npz", "Inputs for such runs, and the right outputs; repeatable",
                   FIX, 0},
    [FLAG_LEARN] = {"learn", "FILE.json", "Keep what the runs show in this target file", FIX, 0},
    [FLAG_SAVE] = {"save", "DIR", "Put a small model of a fault that stays here", FIX, 0},
    [FLAG_BUDGET] = {"budget", "N", "Stop after so many runs (default: 400)", FIX, 0},
    [FLAG_TIMEOUT] = {"timeout", "SECONDS", "The time for one run (default: 300)", RUNNERS, 0},
    [FLAG_OPERATORS_OF] = {"operators-of", "MODEL", "Measure only what this needs; repeatable",
                           PROBE, 0},
    [FLAG_TOLERANCE] = {"tolerance", "X", "Allowed error, such as 0.01 for fp16 or 0.1 for int8",
                        RUNNERS | LEARN, 0},
    [FLAG_FAIL_ON] = {"fail-on", "note|warning|error",
                      "The lowest level that exits 1 (default: error)", REPORTERS, 0},
    [FLAG_FILES_FROM] = {"files-from", "FILE", "Read more paths from FILE or -, one a line",
                         BATCHES, 0},
    [FLAG_NULL] = {"null", NULL, "Those paths end in NUL, as from find -print0", BATCHES, '0'},
    [FLAG_RELATIVE_TO] = {"relative-to", "DIR", "With --out-dir, mirror the paths below DIR",
                          WRITERS, 0},
    [FLAG_JOBS] = {"jobs", "N", "Work on N models at once (default: one a core)", BATCHES, 'j'},
    [FLAG_FORMAT] = {"format", "text|json|sarif", "The report's format (default: text)",
                     REPORTERS | EXPLAIN | TARGETS, 0},
    [FLAG_QUIET] = {"quiet", NULL, "Print only the errors that remain", REPORTERS, 'q'},
    [FLAG_VERBOSE] = {"verbose", NULL, "Print notes too, and every finding by itself", REPORTERS,
                      'v'},
    [FLAG_COLOR] = {"color", "auto|always|never", "Colour the report; auto heeds NO_COLOR", ALL, 0},
    [FLAG_HELP] = {"help", NULL, "Show this help", ALL, 'h'},
    [FLAG_VERSION] = {"version", NULL, "Show the version", ALL, 'V'},
};

static void print_flags(unsigned wanted, FILE *stream)
{
    fputs("\nOptions:\n", stream);
    for (const flag_syntax *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        if (!(flag->commands & wanted))
            continue;
        int width =
            flag->letter ? fprintf(stream, "  -%c, ", flag->letter) : fprintf(stream, "%6s", "");
        width += fprintf(stream, "--%s", flag->name);
        if (flag->value)
            width += fprintf(stream, " %s", flag->value);
        if (width >= HELP_COLUMN) {
            fputc('\n', stream);
            width = 0;
        }
        fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
}

static void print_usage(const char *heading, const command_syntax *command, FILE *stream)
{
    fprintf(stream, "%-6s poolfix %s%s%s\n", heading, command->name, *command->operands ? " " : "",
            command->operands);
}

static void print_overview(FILE *stream)
{
    fputs("Rewrites ONNX models so that every runtime computes what PyTorch computed: it mends\n"
          "pools and other operators, repairs baked sizes, and lowers the opset.\n\n",
          stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        print_usage(i == 0 ? "Usage:" : "", &commands[i], stream);
    fputs("\nCommands:\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\n" PATH_DETAILS "`poolfix COMMAND --help` shows the options of one command.\n", stream);
    print_flags(ALL, stream);
    fputs("\nExamples:\n", stream);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fputs(commands[i].examples, stream);
}

void print_help(command_id command, FILE *stream)
{
    if (command == COMMAND_NONE) {
        print_overview(stream);
    } else {
        fprintf(stream, "%s.\n\n", commands[command].summary);
        print_usage("Usage:", &commands[command], stream);
        fprintf(stream, "\n%s", commands[command].details);
        print_flags(1U << command, stream);
        fprintf(stream, "\nExamples:\n%s", commands[command].examples);
    }
    fputs("\nExit status:\n"
          "  0  Nothing is wrong, or all of it was fixed\n"
          "  1  An error was found or remains, or verify or reshape says no\n"
          "  2  Bad usage, unreadable input or a failed write\n",
          stream);
}
