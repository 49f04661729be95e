/* Tells what is no ONNX model without decoding it, and names the files mistaken for one. */
#ifndef POOLFIX_IO_SNIFF_H
#define POOLFIX_IO_SNIFF_H

#include "base/error.h"

/* How much of a file's start is worth looking at. */
enum {
    PF_SNIFF_SIZE = 512
};

/* For a file that did not load: replaces the error if `start` shows what the file really is. */
void pf_sniff_explain(const uint8_t *start, size_t size, pf_error *error);

/* Follows the outermost fields of a stream, to refuse junk before it fills the disk. */
typedef struct pf_sniffer {
    uint64_t seen, next_field;
    bool lost; /* it has stopped following, and accepts the rest */
} pf_sniffer;

bool pf_sniff_piece(pf_sniffer *sniffer, const uint8_t *bytes, size_t size, pf_error *error);

#endif
