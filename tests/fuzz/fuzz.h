/* What the libFuzzer targets share. */
#ifndef POOLFIX_TESTS_FUZZ_H
#define POOLFIX_TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "io/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static inline void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "broken promise: %s\n", what);
        abort();
    }
}

/* NULL if the bytes are refused. */
static inline pf_model *try_load(const void *bytes, size_t size)
{
    pf_model *model = NULL;
    poolfix_model_load_bytes(bytes, size, "model", &model, NULL);
    return model;
}

typedef struct saved_copy {
    void *bytes;
    size_t size;
    pf_model *model;
} saved_copy;

static inline saved_copy save_and_load(pf_model *model)
{
    saved_copy copy;
    require(poolfix_model_save_bytes(model, &copy.bytes, &copy.size, NULL) == POOLFIX_OK,
            "a model can be saved");
    copy.model = try_load(copy.bytes, copy.size);
    require(copy.model != NULL, "an output loads again");
    return copy;
}

static inline void free_copy(saved_copy copy)
{
    poolfix_model_free(copy.model);
    poolfix_free(copy.bytes);
}

#endif
