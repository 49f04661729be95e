#include "reshape/formula.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"

enum {
    MAX_DEPTH = 64
};

typedef struct reader {
    const char *rest;
    const pf_map *symbols;
    pf_algebra *algebra;
    int depth;
    bool failed;
} reader;

static bool take(reader *in, const char *word)
{
    in->rest += strspn(in->rest, " ");
    bool found = !in->failed && pf_starts_with(in->rest, word);
    in->rest += found ? strlen(word) : 0;
    return found;
}

static pf_dim read_sum(reader *in);

/* What follows an opening bracket. `join` is for the arguments of Max and Min. */
static pf_dim read_bracket(reader *in, pf_dim (*join)(pf_algebra *, pf_dim, pf_dim))
{
    if (++in->depth > MAX_DEPTH) {
        in->failed = true;
        return pf_number(0);
    }
    pf_dim size = read_sum(in);
    while (join && take(in, ","))
        size = join(in->algebra, size, read_sum(in));
    in->failed = !take(in, ")");
    in->depth--;
    return size;
}

static pf_dim read_factor(reader *in)
{
    if (take(in, "("))
        return read_bracket(in, NULL);
    if (take(in, "Max("))
        return read_bracket(in, pf_dim_max);
    if (take(in, "Min("))
        return read_bracket(in, pf_dim_min);
    const char *word = in->rest;
    size_t length = strcspn(word, " +-*/(),");
    in->rest += length;
    char *end;
    errno = 0;
    int64_t number = strtoimax(word, &end, 10);
    if (length > 0 && end == in->rest && errno == 0)
        return pf_number(number);
    const pf_dim *symbol = pf_map_get_bytes(in->symbols, word, length);
    in->failed = in->failed || !symbol;
    return symbol ? *symbol : pf_number(0);
}

static pf_dim read_product(reader *in)
{
    pf_dim size = read_factor(in);
    for (bool divides; (divides = take(in, "//")) || take(in, "*");) {
        pf_dim operand = read_factor(in);
        in->failed = in->failed || (divides && (operand.term || operand.offset < 1));
        if (!in->failed)
            size = (divides ? pf_dim_div : pf_dim_mul)(in->algebra, size, operand);
    }
    return size;
}

static pf_dim read_sum(reader *in)
{
    pf_dim size = pf_number(0);
    bool subtracts = take(in, "-");
    do
        size = (subtracts ? pf_dim_sub : pf_dim_add)(in->algebra, size, read_product(in));
    while ((subtracts = take(in, "-")) || take(in, "+"));
    return size;
}

bool pf_read_formula(const char *text, const pf_map *symbols, pf_algebra *algebra, pf_dim *size)
{
    reader in = {.rest = text, .symbols = symbols, .algebra = algebra};
    *size = read_sum(&in);
    return !in.failed && *in.rest == '\0' && !pf_dim_is_opaque(*size);
}
