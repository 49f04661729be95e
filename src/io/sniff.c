#include "io/sniff.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "io/bounds.h"
#include "io/cursor.h"

#define CHECKPOINT "a PyTorch checkpoint; export it with torch.onnx.export"
#define WEB_PAGE "an HTML page; download the raw file, not the page that shows it"
#define TEXT_FORMAT(kind) "ONNX in " kind "; convert it to binary with onnx.load and onnx.save"
#define PACKED(kind) "compressed with " kind "; unpack it first (only gzip is read directly)"

/* Offsets in the header of a zip archive's first member. */
enum {
    ZIP_NAME_LENGTH = 26,
    ZIP_NAME = 30,
};

typedef struct signature {
    size_t offset;
    const char *bytes;
    const char *identity;
} signature;

static const signature binary_signatures[] = {
    {4, "ORTM", "an .ort file; use the .onnx file that it was made from"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {8, "{\"", "a safetensors file, which holds weights but no graph"},
    {0, "\x80\x02", "a pickle, such as " CHECKPOINT},
    {0, "\x80\x03", "a pickle, such as " CHECKPOINT},
    {0, "\x80\x04", "a pickle, such as " CHECKPOINT},
    {0, "\x80\x05", "a pickle, such as " CHECKPOINT},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF model"},
    {0, "\x1f\x8b", "gzip inside gzip; unpack it once"},
    {0, "\x28\xb5\x2f\xfd", PACKED("zstd")},
    {1, "7zXZ", PACKED("xz")},
    {0, "BZh", PACKED("bzip2")},
    {257, "ustar", "a tar archive; unpack it first"},
};

/* These match in any letter case, after a byte-order mark and white space. */
static const struct {
    const char *prefix;
    const char *identity;
} text_signatures[] = {
    {"version https://git-lfs", "a Git LFS pointer; fetch the model with `git lfs pull`"},
    {"<!doctype html", WEB_PAGE},
    {"<html", WEB_PAGE},
    {"<head", WEB_PAGE},
    {"<!--", WEB_PAGE},
    {"<?xml", "an XML file, such as a converted model or a server's error page"},
    {"ir_version", TEXT_FORMAT("text format")},
    {"producer_name", TEXT_FORMAT("text format")},
    {"graph {", TEXT_FORMAT("text format")},
};

static const char *identify_text(const char *text)
{
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    text += strspn(text, " \t\r\n");
    for (size_t i = 0; i < PF_COUNT(text_signatures); i++) {
        const char *prefix = text_signatures[i].prefix;
        if (strncasecmp(text, prefix, strlen(prefix)) == 0)
            return text_signatures[i].identity;
    }
    bool names_version = strstr(text, "ir_version") || strstr(text, "irVersion");
    if (text[0] == '{')
        return names_version ? TEXT_FORMAT("JSON format") : "a JSON file";
    return names_version ? TEXT_FORMAT("text format") : NULL;
}

/* torch.save writes a zip archive too, and starts it with a pickle. */
static const char *identify_zip(const uint8_t *start, size_t size)
{
    size_t length = start[ZIP_NAME_LENGTH] | (size_t)start[ZIP_NAME_LENGTH + 1] << 8;
    const char pickle[] = "/data.pkl";
    if (ZIP_NAME + length <= size &&
        memcmp(start + ZIP_NAME + length - strlen(pickle), pickle, strlen(pickle)) == 0)
        return CHECKPOINT;
    return "a zip archive; unpack it first, or export it with torch.onnx.export if PyTorch saved "
           "it";
}

static const char *identify(const uint8_t *start, size_t size)
{
    if (size >= ZIP_NAME && memcmp(start, "PK\x03\x04", 4) == 0)
        return identify_zip(start, size);
    for (size_t i = 0; i < PF_COUNT(binary_signatures); i++) {
        const signature *known = &binary_signatures[i];
        size_t length = strlen(known->bytes);
        if (known->offset + length <= size &&
            memcmp(start + known->offset, known->bytes, length) == 0)
            return known->identity;
    }
    char text[PF_SNIFF_SIZE + 1] = {0};
    memcpy(text, start, size < PF_SNIFF_SIZE ? size : PF_SNIFF_SIZE);
    /* A real model starts with its IR version, which no text does. */
    return text[0] == '\x08' ? NULL : identify_text(text);
}

void pf_sniff_explain(const uint8_t *start, size_t size, pf_error *error)
{
    const char *identity = identify(start, size);
    if (identity)
        pf_error_set(error, POOLFIX_ERROR_MODEL, "not an ONNX model: this is %s", identity);
}

static bool follow_fields(pf_sniffer *sniffer, uint64_t start, const uint8_t *bytes, size_t size,
                          pf_error *error)
{
    uint8_t window[PF_RECORD_HEAD_SIZE];
    while (!sniffer->lost && sniffer->next_field < start + size) {
        uint64_t offset = sniffer->next_field - start;
        sniffer->lost = size - offset < sizeof window;
        if (sniffer->lost)
            break;
        pf_cursor cursor = {.input = {.memory = bytes + offset, .size = sizeof window},
                            .window = window,
                            .read_ahead = sizeof window};
        pf_record field;
        if (!pf_cursor_record(&cursor, UINT64_MAX, &field, error)) {
            pf_error_prefix(error, "not an ONNX model: byte %" PRIu64, sniffer->next_field);
            return false;
        }
        if (field.end > PF_LIMIT_FILE_BYTES)
            return PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                           "byte %" PRIu64 ": a field runs past protobuf's limit of 2 GiB",
                           sniffer->next_field);
        sniffer->next_field += field.end;
    }
    return true;
}

bool pf_sniff_piece(pf_sniffer *sniffer, const uint8_t *bytes, size_t size, pf_error *error)
{
    uint64_t start = sniffer->seen;
    sniffer->seen += size;
    if (follow_fields(sniffer, start, bytes, size, error))
        return true;
    if (start == 0)
        pf_sniff_explain(bytes, size, error);
    return false;
}
