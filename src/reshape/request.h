/* The input shapes that a user asks for, in the spellings of the usual tools. */
#ifndef POOLFIX_RESHAPE_REQUEST_H
#define POOLFIX_RESHAPE_REQUEST_H

#include "shape/type.h"

typedef struct pf_wanted_size {
    int64_t size;     /* 0 for a dynamic axis */
    const char *name; /* of a dynamic axis; may be NULL */
} pf_wanted_size;

typedef struct pf_request {
    const char *name; /* NULL stands for the only input */
    size_t rank;
    pf_wanted_size sizes[PF_MAX_RANK];
    pf_value *input; /* set by pf_requests_resolve */
} pf_request;

typedef PF_VECTOR(pf_request) pf_requests;

/* Adds the shapes that `text` spells, of which there may be several. */
bool pf_requests_parse(const char *text, pf_arena *arena, pf_requests *requests, pf_error *error);

/* Finds each request's input, and checks its rank. */
bool pf_requests_resolve(pf_requests *requests, const pf_graph *graph, pf_error *error);

/* The request for a declared shape. With NULL every axis is dynamic. */
pf_request pf_request_of(pf_value *input, const Onnx__TensorShapeProto *shape);

/* Writes the shape into the input's declaration. False if it already said so. */
bool pf_request_declare(const pf_request *request, pf_arena *arena);

#endif
