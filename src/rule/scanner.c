#include "rule/scanner.h"

#include <math.h>
#include <stdlib.h>

#include "base/checked.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
#define LINE_ENDS "\r\n"

enum {
    MAX_QUOTED = 40, /* bytes of a token in a message */
    MAX_EXPONENT = 9999,
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static bool starts_word(char letter)
{
    return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n' || *at == '#')
        at += *at == '#' ? strcspn(at, LINE_ENDS) : 1;
    return at;
}

/* A dot joins the parts of a domain. */
static const char *end_of_word(const char *at)
{
    while (starts_word(*at) || is_digit(*at) || (*at == '.' && starts_word(at[1])))
        at++;
    return at;
}

static const char *end_of_number(const char *at)
{
    at += strspn(at, DIGITS);
    if (*at == '.')
        at += 1 + strspn(at + 1, DIGITS);
    if (*at != 'e' && *at != 'E')
        return at;
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    return is_digit(*exponent) ? exponent + strspn(exponent, DIGITS) : at;
}

/* NULL if the line ends first. */
static const char *end_of_string(const char *at)
{
    for (at++; *at != '"'; at++) {
        at += *at == '\\';
        if (strchr(LINE_ENDS, *at))
            return NULL;
    }
    return at + 1;
}

static pf_token token_at(const char *at)
{
    static const char *const long_signs[] = {"...", "=>", "==", "!=", "<=", ">="};
    at = skip_space(at);
    if (!*at)
        return (pf_token){PF_TOKEN_END, at, at};
    if (starts_word(*at))
        return (pf_token){PF_TOKEN_WORD, at, end_of_word(at)};
    if (is_digit(*at))
        return (pf_token){PF_TOKEN_NUMBER, at, end_of_number(at)};
    if (*at == '"' && end_of_string(at))
        return (pf_token){PF_TOKEN_STRING, at, end_of_string(at)};
    for (size_t i = 0; i < PF_COUNT(long_signs); i++)
        if (*at == *long_signs[i] && pf_starts_with(at, long_signs[i]))
            return (pf_token){PF_TOKEN_SIGN, at, at + strlen(long_signs[i])};
    const char *end = at + 1;
    while (continues_character(*end))
        end++;
    return (pf_token){PF_TOKEN_SIGN, at, end};
}

static void resume_at(pf_scanner *scanner, const char *at)
{
    scanner->taken = at;
    if (!scanner->failed)
        scanner->token = token_at(at);
}

pf_scanner pf_scanner_start(const char *text, pf_arena *arena, pf_error *error)
{
    return (pf_scanner){
        .text = text, .token = token_at(text), .taken = text, .arena = arena, .error = error};
}

void pf_error_at_text(pf_error *error, const char *text, const char *at)
{
    int line = 1, column = 1;
    for (; text < at; text++) {
        bool ends_line = *text == '\n' || (*text == '\r' && text[1] != '\n');
        line += ends_line;
        column = ends_line ? 1 : column + !continues_character(*text);
    }
    pf_error_prefix(error, "line %d, column %d", line, column);
}

bool pf_scan_fail(pf_scanner *scanner, const char *at, const char *format, ...)
{
    if (scanner->failed)
        return false;
    pf_text cause = {.arena = scanner->arena};
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&cause, format, arguments);
    va_end(arguments);
    pf_error_set(scanner->error, POOLFIX_ERROR_USAGE, "%s", pf_text_string(&cause));
    pf_error_at_text(scanner->error, scanner->text, at);
    scanner->failed = true;
    scanner->token = (pf_token){PF_TOKEN_END, at, at};
    return false;
}

bool pf_scan_expected(pf_scanner *scanner, const char *wanted)
{
    const pf_token found = scanner->token;
    if (found.kind == PF_TOKEN_END)
        return pf_scan_fail(scanner, scanner->taken, "expected %s, but the file ends", wanted);
    if (found.kind == PF_TOKEN_SIGN && *found.start == '"')
        return pf_scan_fail(scanner, found.start, "this string does not end on its line");
    if (found.kind == PF_TOKEN_SIGN && (*found.start < ' ' || *found.start > '~'))
        return pf_scan_fail(scanner, found.start,
                            "expected %s, but found a character that is not plain ASCII", wanted);
    return pf_scan_fail(scanner, found.start, "expected %s, but found '%.*s'", wanted,
                        (int)pf_min(found.end - found.start, MAX_QUOTED), found.start);
}

static bool is_written(pf_token token, const char *spelling)
{
    const char *at = token.start;
    for (; at < token.end && *at == *spelling; at++)
        spelling++;
    return at > token.start && at == token.end && !*spelling;
}

bool pf_scan_sees(const pf_scanner *scanner, const char *spelling)
{
    return is_written(scanner->token, spelling);
}

bool pf_scan_sees_second(const pf_scanner *scanner, const char *spelling)
{
    return !scanner->failed && is_written(token_at(scanner->token.end), spelling);
}

bool pf_scan_sees_number(const pf_scanner *scanner)
{
    return scanner->token.kind == PF_TOKEN_NUMBER || pf_scan_sees(scanner, "-") ||
           pf_scan_sees(scanner, "inf") || pf_scan_sees(scanner, "nan");
}

bool pf_scan_accept(pf_scanner *scanner, const char *spelling)
{
    if (!pf_scan_sees(scanner, spelling))
        return false;
    resume_at(scanner, scanner->token.end);
    return true;
}

bool pf_scan_expect(pf_scanner *scanner, const char *spelling)
{
    return pf_scan_accept(scanner, spelling) ||
           pf_scan_expected(scanner, pf_format(scanner->arena, "'%s'", spelling));
}

static char *copy_of(const pf_scanner *scanner, const char *start, const char *end)
{
    size_t length = (size_t)(end - start);
    return memcpy(pf_alloc(scanner->arena, length + 1, 1), start, length);
}

char *pf_scan_word(pf_scanner *scanner, const char *wanted)
{
    const pf_token word = scanner->token;
    if (word.kind != PF_TOKEN_WORD) {
        pf_scan_expected(scanner, wanted);
        return "";
    }
    resume_at(scanner, word.end);
    return copy_of(scanner, word.start, word.end);
}

char *pf_scan_name(pf_scanner *scanner, const char *wanted)
{
    const pf_token string = scanner->token;
    if (string.kind != PF_TOKEN_STRING)
        return pf_scan_word(scanner, wanted);
    resume_at(scanner, string.end);
    char *name = copy_of(scanner, string.start + 1, string.end - 1), *to = name;
    for (const char *from = name; *from; from++) {
        from += *from == '\\';
        *to++ = *from;
    }
    *to = '\0';
    return name;
}

/* strtod takes the decimal point of the caller's locale, so the point goes into the exponent. */
static double real_of(const pf_scanner *scanner, pf_token number)
{
    const char *written = copy_of(scanner, number.start, number.end);
    size_t whole = strspn(written, DIGITS);
    const char *fraction = written + whole + (written[whole] == '.');
    size_t places = strspn(fraction, DIGITS);
    int64_t exponent = fraction[places] ? strtoll(fraction + places + 1, NULL, 10) : 0;
    exponent = pf_max(pf_min(exponent, MAX_EXPONENT), -MAX_EXPONENT) - (int64_t)places;
    return strtod(pf_format(scanner->arena, "%.*s%.*se%d", (int)whole, written, (int)places,
                            fraction, (int)exponent),
                  NULL);
}

pf_numeral pf_scan_number(pf_scanner *scanner)
{
    int sign = pf_scan_accept(scanner, "-") ? -1 : 1;
    const pf_token number = scanner->token;
    if (pf_scan_accept(scanner, "inf") || pf_scan_accept(scanner, "nan"))
        return (pf_numeral){.is_real = true,
                            .real = *number.start == 'i' ? sign * (double)INFINITY : NAN};
    if (number.kind != PF_TOKEN_NUMBER) {
        pf_scan_expected(scanner, "a number");
        return (pf_numeral){0};
    }
    resume_at(scanner, number.end);
    if (number.start + strspn(number.start, DIGITS) < number.end)
        return (pf_numeral){.is_real = true, .real = sign * real_of(scanner, number)};
    int64_t integer = 0;
    for (const char *digit = number.start; digit < number.end; digit++)
        if (!pf_mul(integer, 10, &integer) ||
            !pf_add(integer, (int64_t)sign * (*digit - '0'), &integer))
            pf_scan_fail(scanner, number.start, "this integer does not fit into 64 bits");
    return (pf_numeral){.real = (double)integer, .integer = integer};
}

int64_t pf_scan_integer(pf_scanner *scanner)
{
    const char *at = scanner->token.start;
    const pf_numeral number = pf_scan_number(scanner);
    if (number.is_real)
        pf_scan_fail(scanner, at, "expected an integer");
    return number.integer;
}

char *pf_scan_line(pf_scanner *scanner)
{
    const char *start = scanner->token.end + strspn(scanner->token.end, BLANKS);
    const char *end = start + strcspn(start, "#" LINE_ENDS);
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    resume_at(scanner, end);
    return copy_of(scanner, start, end);
}
