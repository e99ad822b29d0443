/*
 * join_describe.c
 *	  Writes the pattern of a join into a request.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "plan/join_scan.h"

typedef struct Description
{
	GxPatternEdge edges[3 * GX_JOIN_MAX_TABLES + GX_PATTERN_MAX_VERTICES];
	GxBind binds[GX_JOIN_MAX_CONDITIONS + 1];
	GxSpan labels[GX_JOIN_MAX_TABLES];
	bool needless[GX_JOIN_MAX_TABLES]; /* a NOT EXISTS that no row can fail */
	int nedges;
	int nbinds;
} Description;

/* An empty list of labels would mean any label, so there a bind to no id stands in. */
static void
add_constant(Description *description, const GxJoinSpec *spec, const GxJoinConstant *constant,
			 GxSpan keys)
{
	int subject = constant->subject;

	if (!constant->label)
		description->binds[description->nbinds++] = (GxBind){.vertex = subject, .ids = keys};
	else if (keys.count > 0)
		description->labels[subject] = keys;
	else if (spec->tables[subject].role == GX_ROLE_NOT_EXISTS)
		description->needless[subject] = true;
	else
		description->binds[description->nbinds++] =
			(GxBind){.vertex = spec->tables[subject].vertex[GX_SOURCE]};
}

static GxPatternEdge *
add_edge(Description *description, int from, int to, int input)
{
	GxPatternEdge *edge = &description->edges[description->nedges++];

	*edge = (GxPatternEdge){from, to, input, .min_length = 1, .max_length = 1};
	return edge;
}

/* A table's rows multiply the matches, unless they are vertices or will be fetched one by one. */
static void
add_table(Description *description, const GxJoinSpec *spec, int number)
{
	const GxJoinTable *table = &spec->tables[number];
	GxPatternEdge *edge =
		add_edge(description, table->vertex[GX_SOURCE], table->vertex[GX_TARGET], table->relation);

	edge->labels = description->labels[number];
	if (table->role == GX_ROLE_NOT_EXISTS)
		edge->flags = GX_EDGE_ABSENT;
	else if (table->role == GX_ROLE_INNER && !table->fetched && table->row_vertex == 0)
		edge->flags = GX_EDGE_MULTIPLIES;
	for (int end = 0; end < 2 && table->row_vertex != 0; end++)
		add_edge(description, table->row_vertex, table->vertex[end],
				 spec->end_inputs[table->relation] + end);
}

void
gx_join_describe(GxQuery *query, const GxJoinSpec *spec, List *constants, ExprContext *context,
				 const GxBind *bind)
{
	GxGraphRequest request = {.mode = GX_MODE_HOMOMORPHISMS, .nvertices = spec->nvertices};
	GxBuffer *message = &query->request;
	Description description = {0};

	if (bind != NULL)
		description.binds[description.nbinds++] = *bind;
	for (int i = 0; i < spec->nconstants; i++)
	{
		GxValues values = {spec->constants[i].type, spec->constants[i].array};

		values.datum = ExecEvalExpr(list_nth(constants, i), context, &values.null);
		add_constant(&description, spec, &spec->constants[i],
					 gx_values_append(message, &query->keys, values));
	}
	for (int i = 0; i < spec->ntables; i++)
		if (!description.needless[i])
			add_table(&description, spec, i);
	for (const GxJoinValue *value = spec->values; value < spec->values + spec->nvalues; value++)
		add_edge(&description, spec->tables[value->table].row_vertex, value->vertex,
				 spec->nrelations + value->field);
	request.edges =
		gx_message_append(message, description.edges, description.nedges, sizeof(GxPatternEdge));
	request.binds =
		gx_message_append(message, description.binds, description.nbinds, sizeof(GxBind));
	request.comparisons =
		gx_message_append(message, spec->comparisons, spec->ncomparisons, sizeof(GxComparison));
	*gx_graph_request(message) = request;
}
