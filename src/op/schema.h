/* What ONNX says of each version of each operator. scripts/write_schemas.py makes the table. */
#ifndef POOLFIX_OP_SCHEMA_H
#define POOLFIX_OP_SCHEMA_H

#include "graph/graph.h"

/* The newest that the table describes. What is newer is read as if it were this. */
enum {
    PF_NEWEST_OPSET = 29,
    PF_NEWEST_IR_VERSION = 14,
};

/* Besides these, bit n of a set of types stands for a tensor of element type n. */
#define PF_SEQUENCES ((uint64_t)1 << 61)
#define PF_OPTIONALS ((uint64_t)1 << 62)

/* An input or an output. */
typedef struct pf_port {
    const char *name;
    enum {
        PF_SINGLE,
        PF_OPTIONAL,
        PF_VARIADIC
    } arity;
    int group; /* from 1: ports of one group have one type */
    uint64_t types;
} pf_port;

/* An attribute, with its default where that is a number or a string. */
typedef struct pf_setting {
    const char *name;
    int type; /* as AttributeProto numbers them */
    bool required, has_number;
    double number;
    const char *text;
} pf_setting;

enum {
    PF_CELLWISE = 1,  /* an output cell depends only on the same cell of each input */
    PF_REMOVABLE = 2, /* optimisers remove it where it changes nothing, or merge it away */
    PF_DEPRECATED = 4,
};

typedef struct pf_schema {
    const char *name;
    int64_t since;
    unsigned traits;
    const pf_port *inputs;
    size_t input_count;
    const pf_port *outputs;
    size_t output_count;
    const pf_setting *attributes;
    size_t attribute_count;
} pf_schema;

/* The version that an opset of the domain has. NULL for none, and for a domain that is not ONNX's
 * own. The functions below accept NULL. */
const pf_schema *pf_schema_of(const char *domain, const char *op_type, int64_t opset);
/* Every version of every standard operator, in turn. NULL past the last. */
const pf_schema *pf_standard_schema_at(size_t index);
/* NULL also for the call of a local function. */
const pf_schema *pf_node_schema(const pf_node *node);

/* NULL if there is none. All slots from a variadic one on share its port. */
const pf_port *pf_schema_input(const pf_schema *schema, size_t slot);
const pf_port *pf_schema_output(const pf_schema *schema, size_t slot);
const pf_setting *pf_schema_attribute(const pf_schema *schema, const char *name);
/* The input of this name, or that an attribute of this name became. SIZE_MAX if there is none. */
size_t pf_schema_slot(const pf_schema *schema, const char *name);

static inline bool pf_schema_has(const pf_schema *schema, unsigned trait)
{
    return schema && (schema->traits & trait);
}

bool pf_port_takes(const pf_port *port, int32_t element);
/* Such as "float16". */
const char *pf_element_name(int32_t element);

/* The IR version that was released with an opset of the standard domain. */
int64_t pf_opset_ir_version(int64_t opset);

/* Whether the table describes the scope's opset and its model's IR version. */
bool pf_scope_is_known(const pf_scope *scope);

#endif
