/* An index over a model's protobuf structs: its scopes, nodes and values, and who uses what.
 *
 * Patches keep the index true, and pf_graph_commit writes their effect back to the model. */
#ifndef POOLFIX_GRAPH_GRAPH_H
#define POOLFIX_GRAPH_GRAPH_H

#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"
#include "io/model.h"

typedef struct pf_graph pf_graph;
typedef struct pf_scope pf_scope;
typedef struct pf_node pf_node;
typedef struct pf_value pf_value;
typedef PF_VECTOR(pf_node *) pf_nodes;
typedef PF_VECTOR(pf_value *) pf_values;
typedef PF_VECTOR(pf_scope *) pf_scopes;

struct pf_value {
    char *name;
    size_t id; /* below graph->value_count, for tables kept beside the index */
    pf_scope *scope;
    pf_node *producer; /* NULL for an input, an initializer, or a name that nothing defines */
    size_t slot;       /* which of the producer's outputs */
    Onnx__TensorProto *initializer;
    pf_nodes users; /* once per use, in any scope and in no order */
    bool is_input;
    bool is_output; /* of its own scope, or of a subgraph that captures it */
    bool removed;
    bool from_constants; /* inference found it computed from constants, so optimisers fold it */

    /* What its scope declares about it. */
    Onnx__ValueInfoProto *as_input, *as_output, *as_info;

    /* Set by shape inference. */
    const struct pf_type *type;
    /* Set on the outputs of a recognised pool, whose shape is then that of the pool's intent. */
    const struct pf_pool *pool;
};

struct pf_node {
    Onnx__NodeProto *proto;
    size_t id; /* below graph->node_count */
    pf_scope *scope;
    pf_node *previous, *next;
    pf_value **inputs, **outputs; /* as many as `proto` lists; NULL where it leaves one out */
    pf_scopes subscopes;          /* in the order of its attributes */
    pf_values captures;           /* values of its own scope that its subgraphs read */
    pf_scope *callee;             /* the local function that it calls, or NULL */
    bool removed;
};

/* The main graph, a subgraph, or the body of a local function. */
struct pf_scope {
    pf_graph *graph;
    Onnx__GraphProto *proto;       /* NULL for a function */
    Onnx__FunctionProto *function; /* NULL for a graph */
    pf_node *owner;                /* a subgraph's node */
    const char *attribute;         /* a subgraph's attribute, such as "then_branch" */
    pf_scope *root;                /* the main graph or the function that it lies in */
    int64_t opset;                 /* of the standard domain; 0 if that is not imported */
    pf_node *first, *last;
    pf_values inputs, outputs;
    pf_map values;
    pf_nodes callers; /* of a function */
    pf_values added_initializers;
    bool edited;
    bool may_be_unsorted; /* else each node is known to stand after those that it reads from */
};

typedef struct pf_metadata_answer {
    const pf_node *node;
    const char *key, *value;
} pf_metadata_answer;

struct pf_graph {
    pf_model *model;
    pf_arena *arena;      /* holds the index; what goes into the model belongs in model->arena */
    pf_arena *node_arena; /* nodes lie side by side, since every pass walks them all */
    pf_scope *main;
    pf_scopes scopes; /* all of them, each before its subgraphs */
    pf_map functions;
    pf_map operators; /* the op_type of each node that it has or had */
    pf_map names;     /* of all nodes and values; filled when a new name is first needed */
    bool names_collected;
    bool has_other_domains; /* or had */
    size_t name_clashes;
    size_t node_count, value_count;
    pf_metadata_answer asked; /* the last one, since recognisers ask in turn */
    /* Set by shape inference: some node cannot run, or needs two sizes equal that may differ. */
    bool sizes_in_doubt;
    /* Set by it too: the first input with a size that is not fixed, other than the batch. */
    const pf_value *dynamic_input;
};

#define PF_EACH_NODE(node, scope) \
    for (pf_node * (node) = (scope)->first; (node); (node) = (node)->next)

/* NULL if two nodes define one name. */
pf_graph *pf_graph_index(pf_model *model, pf_arena *arena, pf_error *error);
void pf_graph_commit(pf_graph *graph);

/* False if no node has that op_type, which spares a pass its walk over all of them. */
static inline bool pf_graph_may_have(const pf_graph *graph, const char *op_type)
{
    return pf_map_get(&graph->operators, op_type) != NULL;
}

/* Looks in the scope, then in those around it. */
pf_value *pf_scope_find(const pf_scope *scope, const char *name);

/* Looks in the scope alone. Lists of values mostly follow the nodes, and trying the value after
 * `previous`, which may be NULL, is quicker than asking a large table. */
pf_value *pf_scope_find_next(const pf_scope *scope, const pf_value *previous, const char *name);

/* 0 if the domain is not imported. */
int64_t pf_scope_opset(const pf_scope *scope, const char *domain);

/* The same without an index: the function's, or the model's if `function` is NULL. */
int64_t pf_imported_opset(const Onnx__ModelProto *model, const Onnx__FunctionProto *function,
                          const char *domain);

/* The body of the local function that a node calls, or NULL. */
pf_scope *pf_graph_callee(const pf_graph *graph, const Onnx__NodeProto *node);

/* The scope's nodes, each after those it reads from. Files do not always list them so. Fails on
 * a cycle. */
bool pf_scope_sorted(const pf_scope *scope, pf_arena *arena, pf_nodes *sorted, pf_error *error);

static inline bool pf_is_standard_domain(const char *domain)
{
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

/* Whether it is this operator of the standard domain. `node` may be NULL. */
static inline bool pf_node_is(const pf_node *node, const char *op_type)
{
    return node && pf_equal(node->proto->op_type, op_type) &&
           pf_is_standard_domain(node->proto->domain) && !node->callee;
}

/* The subgraph in that attribute, or NULL. */
static inline pf_scope *pf_node_subscope(const pf_node *node, const char *attribute)
{
    for (size_t i = 0; i < node->subscopes.count; i++)
        if (pf_equal(node->subscopes.items[i]->attribute, attribute))
            return node->subscopes.items[i];
    return NULL;
}

/* These three give NULL for what is absent. */
static inline pf_value *pf_node_input(const pf_node *node, size_t slot)
{
    return slot < node->proto->n_input ? node->inputs[slot] : NULL;
}

static inline pf_value *pf_node_output(const pf_node *node, size_t slot)
{
    return slot < node->proto->n_output ? node->outputs[slot] : NULL;
}

static inline pf_node *pf_value_producer(const pf_value *value)
{
    return value ? value->producer : NULL;
}

static inline bool pf_value_is_used(const pf_value *value)
{
    return value && (value->users.count > 0 || value->is_output);
}

/* NULL if the value has several uses or none, or leaves its scope as an output. */
static inline pf_node *pf_value_only_user(const pf_value *value)
{
    return value && value->users.count == 1 && !value->is_output ? value->users.items[0] : NULL;
}

/* The node's name, or its first output's where it has none. */
const char *pf_node_label(const pf_node *node);

/* Where a scope lies, such as "function Block > if_1.then_branch". Empty for the main graph. */
const char *pf_scope_path(const pf_scope *scope, pf_arena *arena);

/* Puts the file and the node in front of the error's message. */
void pf_error_at_node(pf_error *error, const pf_node *node);

/* NULL if the node has no such entry in its metadata_props. It is read from the file, so ask last.
 * `key` is a literal. */
const char *pf_node_metadata(const pf_node *node, const char *key);

/* For apply.c: the steps by which the index grows. */
pf_value *pf_scope_define(pf_scope *scope, char *name);
pf_node *pf_scope_insert(pf_scope *scope, Onnx__NodeProto *proto, pf_node *before);
void pf_node_link_inputs(pf_node *node);
void pf_node_index_subgraphs(pf_node *node);

#endif
