/* Names the files that people mistake for ONNX models. */
#ifndef POOLFIX_IO_SNIFF_H
#define POOLFIX_IO_SNIFF_H

#include "base/error.h"

/* How much of a file's start is worth looking at. */
enum {
    PF_SNIFF_SIZE = 512
};

/* For a file that did not load: replaces the error if `start` shows what the file really is. */
void pf_sniff_explain(const uint8_t *start, size_t size, pf_error *error);

/* False if no protobuf message starts like this. */
bool pf_sniff_start(const uint8_t *start, size_t size, pf_error *error);

#endif
