/* ONNX's text syntax, without subgraphs, sequences and functions. Patterns add two things to it:
 * "A|B" for either operator, and "..." for further inputs or attributes. */
#ifndef POOLFIX_RULE_SYNTAX_H
#define POOLFIX_RULE_SYNTAX_H

#include "graph/attribute.h"
#include "rule/scanner.h"

#define PF_ATTRIBUTE_TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

/* docs/rules.md states these. */
enum {
    PF_MAX_RULE_NODES = 128,  /* of a replacement or an example */
    PF_MAX_RULE_PORTS = 32,   /* inputs, outputs or attributes of a node */
    PF_MAX_RULE_CELLS = 4096, /* of a list or a tensor */
};

typedef struct pf_written_node {
    Onnx__NodeProto *proto;
    const char *at; /* in the file's text */
    bool more_inputs, more_attributes;
} pf_written_node;

/* The element type of this name, or PF_UNDEFINED. */
int32_t pf_element_named(const char *name);

/* A number, a string or a list of numbers, as an attribute without a name. */
Onnx__AttributeProto *pf_parse_literal(pf_scanner *scanner);

bool pf_sees_node(const pf_scanner *scanner);
/* An operator of the standard domain, and each of its attributes, must exist at some opset. */
pf_written_node pf_parse_node(pf_scanner *scanner);

/* "(inputs) => (outputs) <constants> { nodes }". An output may go without its type. */
Onnx__GraphProto *pf_parse_graph(pf_scanner *scanner);

#endif
