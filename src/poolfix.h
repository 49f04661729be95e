/* poolfix: rewrites ONNX models so that every runtime computes what PyTorch computed.
 *
 * The library has no global state, never prints and never exits. Different objects may be used
 * from different threads at once; options may be shared once they are no longer being set.
 *
 * A function that can fail returns a status. If its last argument is not NULL, a failure also
 * stores an error there, which the caller frees. Every `_free` function accepts NULL. Later
 * releases may add values to any enum. */
#ifndef POOLFIX_H
#define POOLFIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define POOLFIX_API __attribute__((visibility("default")))
#else
#define POOLFIX_API
#endif

typedef struct poolfix_error poolfix_error;
typedef struct poolfix_model poolfix_model;
typedef struct poolfix_options poolfix_options;
typedef struct poolfix_report poolfix_report;
typedef struct poolfix_finding poolfix_finding;
typedef struct poolfix_renderer poolfix_renderer;

/* The release, such as "0.2.0". */
POOLFIX_API const char *poolfix_version(void);

/* Frees text or bytes that the library returned through a pointer that is not const. */
POOLFIX_API void poolfix_free(void *memory);

/* ---- Errors ---- */

typedef enum poolfix_status {
    POOLFIX_OK = 0,
    POOLFIX_ERROR_USAGE = 1,  /* an argument or option is wrong */
    POOLFIX_ERROR_MODEL = 2,  /* the input is not a valid ONNX model */
    POOLFIX_ERROR_IO = 3,     /* reading or writing failed */
    POOLFIX_ERROR_LIMIT = 4,  /* the model is past a stated limit */
    POOLFIX_ERROR_MEMORY = 5, /* a model that was being changed can now only be freed */
} poolfix_status;

/* A failure of the caller's own, for poolfix_renderer_add_failure. Never NULL. */
POOLFIX_API poolfix_error *poolfix_error_new(poolfix_status status, const char *message);
POOLFIX_API poolfix_status poolfix_error_status(const poolfix_error *error);
/* One line with the file, the place and the cause. Control characters are escaped. */
POOLFIX_API const char *poolfix_error_message(const poolfix_error *error);
POOLFIX_API void poolfix_error_free(poolfix_error *error);

/* ---- Models ---- */

/* Weights stay in the file, which is held open and must not change until the model is freed. */
POOLFIX_API poolfix_status poolfix_model_load(const char *path, poolfix_model **model,
                                              poolfix_error **error);
/* `name` stands for the file in messages. The descriptor stays the caller's. */
POOLFIX_API poolfix_status poolfix_model_load_fd(int fd, const char *name, poolfix_model **model,
                                                 poolfix_error **error);
/* The bytes are borrowed until the model is freed. */
POOLFIX_API poolfix_status poolfix_model_load_bytes(const void *bytes, size_t size,
                                                    const char *name, poolfix_model **model,
                                                    poolfix_error **error);

/* Writes beside `path` and renames, so `path` may be the model's own file. A name that ends in
 * .gz is compressed. External data is copied along to another folder; a descriptor refuses it,
 * and bytes keep the references as they are. */
POOLFIX_API poolfix_status poolfix_model_save(poolfix_model *model, const char *path,
                                              poolfix_error **error);
POOLFIX_API poolfix_status poolfix_model_save_fd(poolfix_model *model, int fd,
                                                 poolfix_error **error);
POOLFIX_API poolfix_status poolfix_model_save_bytes(poolfix_model *model, void **bytes,
                                                    size_t *size, poolfix_error **error);

/* What a command with poolfix_options_set_tail has cut off, or NULL. It is freed with `model`. */
POOLFIX_API poolfix_model *poolfix_model_tail(poolfix_model *model);
/* Saves the model and its tail, both or neither. The tail may not replace the input. */
POOLFIX_API poolfix_status poolfix_model_save_with_tail(poolfix_model *model, const char *path,
                                                        const char *tail_path,
                                                        poolfix_error **error);

/* Lets a save replace a data file that is in the way and has other contents, as an earlier save of
 * older weights leaves one. It still fails if another model in that folder uses the file. */
POOLFIX_API void poolfix_model_set_replace_data(poolfix_model *model, bool replace);

/* A save asks `cancelled` now and then. On true it fails, and leaves no file behind. */
POOLFIX_API void poolfix_model_set_cancel(poolfix_model *model, bool (*cancelled)(void *context),
                                          void *context);

/* False while saving would give the input again, byte for byte. */
POOLFIX_API bool poolfix_model_changed(const poolfix_model *model);
POOLFIX_API void poolfix_model_free(poolfix_model *model);

/* ---- Options. NULL stands for the defaults wherever options are read. ---- */

typedef enum poolfix_strategy {
    POOLFIX_STRATEGY_AUTO = 0,
    POOLFIX_STRATEGY_PAD = 1,
    POOLFIX_STRATEGY_OPSET19 = 2,
} poolfix_strategy;

/* How a position table is resized. The first three interpolate as PyTorch does with
 * align_corners=False. */
typedef enum poolfix_resampling {
    POOLFIX_RESAMPLE_BICUBIC = 0,
    POOLFIX_RESAMPLE_ANTIALIAS = 1, /* bicubic with antialias=True */
    POOLFIX_RESAMPLE_BILINEAR = 2,
    POOLFIX_RESAMPLE_CONTINUE = 3, /* sinusoids follow their rule; learned tables are bicubic */
    POOLFIX_RESAMPLE_AUTO = 4,     /* the default: the likelier reading of each table */
} poolfix_resampling;

typedef enum poolfix_level {
    POOLFIX_LEVEL_NOTE = 0,    /* right here, but not portable */
    POOLFIX_LEVEL_WARNING = 1, /* a likely fault, or a target that is left behind */
    POOLFIX_LEVEL_ERROR = 2,   /* wrong or refused on a target */
} poolfix_level;

/* NULL when memory runs out. */
POOLFIX_API poolfix_options *poolfix_options_new(void);
POOLFIX_API void poolfix_options_free(poolfix_options *options);
POOLFIX_API poolfix_status poolfix_options_set_strategy(poolfix_options *options,
                                                        poolfix_strategy strategy,
                                                        poolfix_error **error);
/* A list of names, each perhaps with "@" and versions, or of target files that end in ".json". The
 * first call of this function or the next replaces the default targets. */
POOLFIX_API poolfix_status poolfix_options_add_targets(poolfix_options *options, const char *list,
                                                       poolfix_error **error);
/* A target file, in the format of docs/targets.md. */
POOLFIX_API poolfix_status poolfix_options_add_target_file(poolfix_options *options,
                                                           const char *path, poolfix_error **error);
/* A rule file, in the format of docs/rules.md, or a folder of them. Add rules before the target
 * files that name their quirks. A mend that is wrong on one of its examples is an error. */
POOLFIX_API poolfix_status poolfix_options_add_rules(poolfix_options *options, const char *path,
                                                     poolfix_error **error);
/* Raises the model to this opset, from 19 to 22. */
POOLFIX_API poolfix_status poolfix_options_set_opset(poolfix_options *options, int opset,
                                                     poolfix_error **error);
/* Lowers the model to this opset, from 11 up, and to the IR version that belongs to it. */
POOLFIX_API poolfix_status poolfix_options_set_max_opset(poolfix_options *options, int opset,
                                                         poolfix_error **error);
/* Uses only forms that hold at any input size, even in a static model. */
POOLFIX_API void poolfix_options_set_any_size(poolfix_options *options, bool any_size);
POOLFIX_API poolfix_status poolfix_options_set_resampling(poolfix_options *options,
                                                          poolfix_resampling resampling,
                                                          poolfix_error **error);
/* The lowest level at which a finding that remains makes poolfix_report_ok false. */
POOLFIX_API poolfix_status poolfix_options_set_fail_on(poolfix_options *options,
                                                       poolfix_level level, poolfix_error **error);
/* Acts on likely faults that the file alone does not settle. */
POOLFIX_API void poolfix_options_set_guess(poolfix_options *options, bool guess);
/* Makes poolfix_fix and poolfix_reshape leave in the model only the largest front part that the
 * named targets run. The rest becomes its tail, for a CPU; docs/device.md has the rules. */
POOLFIX_API void poolfix_options_set_tail(poolfix_options *options, bool tail);
/* A new input shape such as "image:1,3,H,W", for poolfix_reshape and poolfix_check. */
POOLFIX_API poolfix_status poolfix_options_add_input_shape(poolfix_options *options,
                                                           const char *shape,
                                                           poolfix_error **error);
/* The shape at which an input was traced, such as "image:1,3,224,224". */
POOLFIX_API poolfix_status poolfix_options_add_traced_shape(poolfix_options *options,
                                                            const char *shape,
                                                            poolfix_error **error);
/* Declares that the constants of this node are meant literally. */
POOLFIX_API poolfix_status poolfix_options_add_keep(poolfix_options *options, const char *node,
                                                    poolfix_error **error);

/* ---- Commands. Findings are no failure: they come in the report, which outlives the model. ----
 */

/* Reports what is wrong, and leaves the model as it is. */
POOLFIX_API poolfix_status poolfix_check(poolfix_model *model, const poolfix_options *options,
                                         poolfix_report **report, poolfix_error **error);
/* Rewrites the model in memory. Save it unless poolfix_report_refused says otherwise. */
POOLFIX_API poolfix_status poolfix_fix(poolfix_model *model, const poolfix_options *options,
                                       poolfix_report **report, poolfix_error **error);
/* As poolfix_fix, at the input shapes that the options give. */
POOLFIX_API poolfix_status poolfix_reshape(poolfix_model *model, const poolfix_options *options,
                                           poolfix_report **report, poolfix_error **error);
/* Reports an error where `fixed` does not compute what `original` meant. */
POOLFIX_API poolfix_status poolfix_verify(poolfix_model *original, poolfix_model *fixed,
                                          const poolfix_options *options, poolfix_report **report,
                                          poolfix_error **error);

/* Draws the windows of one pool, or of all where `node` is NULL. */
POOLFIX_API poolfix_status poolfix_explain_model(poolfix_model *model, const char *node,
                                                 const poolfix_options *options, char **text,
                                                 poolfix_error **error);
/* The cause and cure of a finding's code, or of all where `code` is NULL. */
POOLFIX_API poolfix_status poolfix_explain_code(const char *code, char **text,
                                                poolfix_error **error);

/* ---- Reports ---- */

POOLFIX_API size_t poolfix_report_count(const poolfix_report *report);
/* NULL past the last one. */
POOLFIX_API const poolfix_finding *poolfix_report_finding(const poolfix_report *report,
                                                          size_t index);
/* How many findings at `level` or above have not been fixed. */
POOLFIX_API size_t poolfix_report_remaining(const poolfix_report *report, poolfix_level level);
/* True when the model could not be reshaped, raised or lowered. It then cannot be saved. */
POOLFIX_API bool poolfix_report_refused(const poolfix_report *report);
/* True where the command line would exit with 0: the model was not refused, and no finding remains
 * at the level of poolfix_options_set_fail_on, which is POOLFIX_LEVEL_ERROR by default. */
POOLFIX_API bool poolfix_report_ok(const poolfix_report *report);
POOLFIX_API void poolfix_report_free(poolfix_report *report);

POOLFIX_API poolfix_level poolfix_finding_level(const poolfix_finding *finding);
POOLFIX_API const char *poolfix_finding_code(const poolfix_finding *finding);
/* NULL for a finding about the whole model. */
POOLFIX_API const char *poolfix_finding_node(const poolfix_finding *finding);
POOLFIX_API const char *poolfix_finding_message(const poolfix_finding *finding);
POOLFIX_API bool poolfix_finding_fixed(const poolfix_finding *finding);

/* ---- Rendering. A renderer joins the reports on many files into one document. ---- */

typedef enum poolfix_format {
    POOLFIX_FORMAT_TEXT = 0,
    POOLFIX_FORMAT_JSON = 1,
    POOLFIX_FORMAT_SARIF = 2,
} poolfix_format;

enum {
    POOLFIX_RENDER_COLOR = 1,   /* text: use terminal colours */
    POOLFIX_RENDER_QUIET = 2,   /* text: only the errors that remain */
    POOLFIX_RENDER_DRY_RUN = 4, /* what was fixed in memory was not written */
    POOLFIX_RENDER_VERBOSE = 8, /* text: notes too, and each finding by itself */
    POOLFIX_RENDER_BATCH = 16,  /* text: a finding that many files have is told once, at the end */
};

/* Takes the next piece of a document, and returns false if it could not. */
typedef bool (*poolfix_sink)(void *context, const char *text, size_t size);

/* NULL when memory runs out. */
POOLFIX_API poolfix_renderer *poolfix_renderer_new(poolfix_format format, unsigned flags,
                                                   poolfix_sink sink, void *context);
/* `output` is the path that the model was written to, or NULL. */
POOLFIX_API poolfix_status poolfix_renderer_add(poolfix_renderer *renderer,
                                                const poolfix_report *report, const char *output,
                                                poolfix_error **error);
/* Records a file that could not be processed. Text leaves its message to the caller. */
POOLFIX_API poolfix_status poolfix_renderer_add_failure(poolfix_renderer *renderer,
                                                        const char *file,
                                                        const poolfix_error *failure,
                                                        poolfix_error **error);
/* Writes the summary, in text the table of verdicts too, and ends the document. */
POOLFIX_API poolfix_status poolfix_renderer_finish(poolfix_renderer *renderer,
                                                   poolfix_error **error);
POOLFIX_API void poolfix_renderer_free(poolfix_renderer *renderer);

/* The known runtimes and their quirks, as text or JSON. */
POOLFIX_API poolfix_status poolfix_describe_targets(poolfix_format format, char **text,
                                                    poolfix_error **error);

/* The same, with the target files of these options too. */
POOLFIX_API poolfix_status poolfix_options_describe_targets(const poolfix_options *options,
                                                            poolfix_format format, char **text,
                                                            poolfix_error **error);

/* What each release of each runtime makes of a standard operator such as "Resize": element types,
 * faults with an example, and whether that is mended. With NULL, an overview of all operators. It
 * is text or JSON, and about the options' targets if they have any. */
POOLFIX_API poolfix_status poolfix_explain_operator(const char *op_type,
                                                    const poolfix_options *options,
                                                    poolfix_format format, char **text,
                                                    poolfix_error **error);

/* ---- For a caller that runs the model, as `fix --run` of docs/run.md does. ---- */

typedef enum poolfix_trust {
    POOLFIX_TRUST_TESTED = 0, /* the default: mends too */
    POOLFIX_TRUST_PROVED = 1, /* no mend, and no opset for a target's sake: for a reference */
    POOLFIX_TRUST_RUN = 2,    /* also mends that can lose precision, or while a size is in doubt */
} poolfix_trust;

/* Which rewrites may be made. */
POOLFIX_API poolfix_status poolfix_options_set_trust(poolfix_options *options, poolfix_trust trust,
                                                     poolfix_error **error);
/* JSON with the tensors' types, what a target file's conditions see of each node, and with
 * `with_mends` the mends that apply to it. */
POOLFIX_API poolfix_status poolfix_describe_nodes(poolfix_model *model,
                                                  const poolfix_options *options, bool with_mends,
                                                  char **text, poolfix_error **error);

/* How the runs of a model have ended. */
typedef struct poolfix_run {
    const char *runtime;
    const char *targets; /* the names of the targets that it stands for, separated by commas */
    const char *code;    /* of a finding: "ran-right", or why not */
    const char *message;
    const char *node, *op_type, *hint; /* each may be NULL */
} poolfix_run;

/* Adds the finding, and puts the runs in the place of what was predicted for those targets. */
POOLFIX_API poolfix_status poolfix_report_add_run(poolfix_report *report, const poolfix_run *run,
                                                  poolfix_error **error);

/* ---- The probe kit of docs/device.md. `*summary` gets text for people, or NULL on failure. --- */

/* Writes the kit into this folder, which is made if need be and must hold no answers. */
POOLFIX_API poolfix_status poolfix_probe(const char *kit, char **summary, poolfix_error **error);
/* Writes the target file `output` from the answers in the kit. A cell is right if it is within
 * about `tolerance * (1 + |expected|)`. That is at most 0.5, and 0 stands for the default of 0.001.
 */
POOLFIX_API poolfix_status poolfix_learn(const char *kit, const char *output, double tolerance,
                                         char **summary, poolfix_error **error);

#ifdef __cplusplus
}
#endif

#endif
