/* The tokens of a rule file. After the first failure every token is the end, so a parser needs to
 * ask only once whether all went well. */
#ifndef POOLFIX_RULE_SCANNER_H
#define POOLFIX_RULE_SCANNER_H

#include "base/text.h"

typedef struct pf_token {
    enum {
        PF_TOKEN_END,
        PF_TOKEN_WORD,
        PF_TOKEN_STRING,
        PF_TOKEN_NUMBER,
        PF_TOKEN_SIGN,
    } kind;
    const char *start, *end;
} pf_token;

typedef struct pf_scanner {
    const char *text;
    pf_token token;    /* the next one to be taken */
    const char *taken; /* the end of the one before */
    pf_arena *arena;
    pf_error *error;
    bool failed;
} pf_scanner;

typedef struct pf_numeral {
    bool is_real;
    double real;
    int64_t integer; /* unless it is real */
} pf_numeral;

pf_scanner pf_scanner_start(const char *text, pf_arena *arena, pf_error *error);

/* Puts the line and column of `at` in front of the error's message. */
void pf_error_at_text(pf_error *error, const char *text, const char *at);
/* Always false. Only the first failure is kept. */
bool pf_scan_fail(pf_scanner *scanner, const char *at, const char *format, ...) PF_PRINTF(3, 4);
/* Fails at the next token, which is not what was wanted. */
bool pf_scan_expected(pf_scanner *scanner, const char *wanted);

/* Whether the next token, or the one after it, is this word or sign. */
bool pf_scan_sees(const pf_scanner *scanner, const char *spelling);
bool pf_scan_sees_second(const pf_scanner *scanner, const char *spelling);
bool pf_scan_sees_number(const pf_scanner *scanner);
/* Takes the token if it is this one. */
bool pf_scan_accept(pf_scanner *scanner, const char *spelling);
bool pf_scan_expect(pf_scanner *scanner, const char *spelling);

/* These fail on any other token, and then give "" or 0. A name is a word or a string. */
char *pf_scan_word(pf_scanner *scanner, const char *wanted);
char *pf_scan_name(pf_scanner *scanner, const char *wanted);
pf_numeral pf_scan_number(pf_scanner *scanner);
int64_t pf_scan_integer(pf_scanner *scanner);

/* Takes the keyword that is next, and gives the rest of its line without any comment. */
char *pf_scan_line(pf_scanner *scanner);

#endif
