#include "probe/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define CUT_SHORT "; it was saved or copied only partway, so delete it and run its case again"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    LENGTH_AT = MAGIC_SIZE + 2, /* after the version */
    HEADER_SIZE = 128,          /* of the files that are written */
};

pf_text pf_npy_encode(const pf_array *array, pf_arena *arena)
{
    const char length[] = {HEADER_SIZE - LENGTH_AT - 2, 0};
    pf_text file = {.arena = arena};
    pf_text_add_bytes(&file, MAGIC "\1\0", LENGTH_AT);
    pf_text_add_bytes(&file, length, sizeof length);
    pf_text_add(&file, "{'descr': '<f4', 'fortran_order': False, 'shape': (");
    pf_text_add_ints(&file, array->dims, array->rank, ", ");
    pf_text_add(&file, array->rank == 1 ? ",), }" : "), }");
    pf_text_format(&file, "%*s\n", (int)(HEADER_SIZE - 1 - file.length), "");
    const pf_ints dims = {array->dims, array->rank};
    const Onnx__TensorProto *tensor = pf_tensor_of_reals(arena, PF_FLOAT, dims, array->cells);
    pf_text_add_bytes(&file, (const char *)tensor->raw_data.data, tensor->raw_data.len);
    return file;
}

typedef struct layout {
    int32_t element;
    bool big_endian, by_column;
    size_t rank;
    int64_t dims[PF_MAX_RANK];
} layout;

/* The header is a dictionary in Python's syntax. "" if it lacks the key. */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key), *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool read_element(const char *text, layout *found)
{
    static const char *const codes[] = {
        [PF_FLOAT16] = "f2", [PF_FLOAT] = "f4",  [PF_DOUBLE] = "f8", [PF_BOOL] = "b1",
        [PF_INT8] = "i1",    [PF_INT16] = "i2",  [PF_INT32] = "i4",  [PF_INT64] = "i8",
        [PF_UINT8] = "u1",   [PF_UINT16] = "u2", [PF_UINT32] = "u4", [PF_UINT64] = "u8"};
    if (*text != '\'' && *text != '"')
        return false;
    const char *code = text + 1 + strspn(text + 1, "<>|=");
    found->big_endian = text[1] == '>';
    for (size_t i = 0; i < PF_COUNT(codes); i++)
        if (codes[i] && pf_starts_with(code, codes[i]) && code[2] == *text)
            found->element = (int32_t)i;
    return found->element != PF_UNDEFINED;
}

static bool read_dims(const char *text, layout *found)
{
    if (*text++ != '(')
        return false;
    /* Python 2 writes an L after a long. */
    for (char *end; isdigit((unsigned char)*(text += strspn(text, " ,L"))); text = end) {
        if (found->rank == PF_MAX_RANK)
            return false;
        found->dims[found->rank++] = strtoll(text, &end, 10);
    }
    return *text == ')';
}

/* `*start` gets the place of the first cell. */
static bool read_header(const pf_text *file, layout *found, size_t *start, pf_error *error)
{
    const uint8_t *bytes = (const uint8_t *)file->bytes;
    if (file->length == 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the file is empty" CUT_SHORT);
    if (memcmp(bytes, MAGIC, file->length < MAGIC_SIZE ? file->length : MAGIC_SIZE) != 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "not a .npy file; save each output with numpy.save");
    if (file->length < LENGTH_AT + 4)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "damaged: it ends inside its header" CUT_SHORT);
    const pf_constant length = {.element = bytes[MAGIC_SIZE] == 1 ? PF_UINT16 : PF_UINT32,
                                .bytes = bytes + LENGTH_AT};
    size_t first = LENGTH_AT + pf_element_size(length.element);
    *start = first + (size_t)pf_constant_int(&length, 0);
    if (*start > file->length || *start < first)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "damaged: it ends inside its header" CUT_SHORT);
    const char *header = pf_format(file->arena, "%.*s", (int)(*start - first), file->bytes + first);
    const char *order = value_of(header, "fortran_order"), *type = value_of(header, "descr");
    found->by_column = pf_starts_with(order, "True");
    if (!*type || !read_dims(value_of(header, "shape"), found) ||
        !(found->by_column || pf_starts_with(order, "False")))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "damaged: its header cannot be read");
    return read_element(type, found) ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "its dtype %.*s is not one of plain numbers",
                   (int)strcspn(type, ",}\n"), type);
}

/* Where a file that goes by columns has the cell of this row-major position. */
static size_t by_column(const pf_array *array, size_t cell)
{
    size_t place = 0;
    for (size_t i = array->rank; i-- > 0; cell /= (size_t)array->dims[i])
        place = place * (size_t)array->dims[i] + cell % (size_t)array->dims[i];
    return place;
}

static double read_cell(const layout *found, const uint8_t *stored)
{
    uint8_t bytes[sizeof(double)];
    size_t size = pf_element_size(found->element);
    for (size_t i = 0; i < size; i++)
        bytes[i] = stored[found->big_endian ? size - 1 - i : i];
    return pf_constant_real(&(pf_constant){.element = found->element, .bytes = bytes}, 0);
}

const pf_array *pf_npy_decode(const pf_text *file, pf_arena *arena, pf_error *error)
{
    layout found = {0};
    size_t start;
    if (!read_header(file, &found, &start, error))
        return NULL;
    size_t cell_size = pf_element_size(found.element), stored = file->length - start;
    int64_t size = (int64_t)cell_size;
    for (size_t i = 0; i < found.rank; i++)
        if (!pf_mul(size, found.dims[i], &size))
            size = INT64_MAX;
    pf_array *array =
        size == (int64_t)stored ? pf_array_new(arena, found.element, found.rank, found.dims) : NULL;
    if (!array) {
        pf_error_set(error, POOLFIX_ERROR_USAGE,
                     "damaged: it has %zu bytes of data, and its shape needs %" PRId64 "%s", stored,
                     size, (int64_t)stored < size ? CUT_SHORT : "");
        return NULL;
    }
    const uint8_t *cells = (const uint8_t *)file->bytes + start;
    for (size_t i = 0; i < array->count; i++)
        array->cells[i] =
            read_cell(&found, cells + (found.by_column ? by_column(array, i) : i) * cell_size);
    return array;
}
