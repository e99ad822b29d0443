/*
 * describe.c
 *	  Writes the pattern of a join into a request.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "graph/exec/scan.h"

typedef struct Description
{
	GxPatternEdge edges[GX_JOIN_MAX_TABLES];
	GxBind binds[GX_JOIN_MAX_CONDITIONS];
	GxSpan labels[GX_JOIN_MAX_TABLES];
	bool needless[GX_JOIN_MAX_TABLES]; /* an outer join that no row can match */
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
	else if (spec->tables[subject].role == GX_ROLE_NOT_EXISTS ||
			 spec->tables[subject].role == GX_ROLE_OPTIONAL)
		description->needless[subject] = true;
	else
		description->binds[description->nbinds++] = (GxBind){.vertex = 0};
}

/* A table's rows multiply the matches, unless a fetch picks them one by one. */
static uint8
edge_flags(const GxJoinTable *table)
{
	switch (table->role)
	{
		case GX_ROLE_NOT_EXISTS:
			return GX_EDGE_ABSENT;
		case GX_ROLE_OPTIONAL:
			return GX_EDGE_MULTIPLIES | GX_EDGE_OPTIONAL;
		case GX_ROLE_INNER:
			return table->fetched ? 0 : GX_EDGE_MULTIPLIES;
		default:
			return 0;
	}
}

static void
add_table(Description *description, const GxJoinTable *table, GxSpan labels)
{
	description->edges[description->nedges++] = (GxPatternEdge){.from = table->vertex[GX_SOURCE],
																.to = table->vertex[GX_TARGET],
																.relation = table->relation,
																.flags = edge_flags(table),
																.min_length = 1,
																.max_length = 1,
																.labels = labels};
}

void
gx_join_describe(GxQuery *query, void *arg)
{
	GxJoinScan *scan = arg;
	const GxJoinSpec *spec = &scan->spec;
	GxGraphRequest request = {.mode = GX_MODE_HOMOMORPHISMS, .nvertices = spec->nvertices};
	GxBuffer *message = &query->request;
	Description description = {0};

	for (int i = 0; i < spec->nconstants; i++)
	{
		GxValues values = {spec->constants[i].type, spec->constants[i].array};

		values.datum = ExecEvalExpr(list_nth(scan->constants, i), scan->base.ss.ps.ps_ExprContext,
									&values.null);
		add_constant(&description, spec, &spec->constants[i],
					 gx_values_append(message, &query->keys, values));
	}
	for (int i = 0; i < spec->ntables; i++)
		if (!description.needless[i])
			add_table(&description, &spec->tables[i], description.labels[i]);
	request.edges =
		gx_message_append(message, description.edges, description.nedges, sizeof(GxPatternEdge));
	request.binds =
		gx_message_append(message, description.binds, description.nbinds, sizeof(GxBind));
	request.comparisons =
		gx_message_append(message, spec->comparisons, spec->ncomparisons, sizeof(GxComparison));
	request.outputs = gx_message_append(message, scan->outputs, scan->noutputs, 1);
	*gx_graph_request(message) = request;
}
