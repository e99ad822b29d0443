/*
 * nulls.c
 *	  Lets rows with a NULL end take part in a SQL join that does not join on that end.
 *
 * Such rows are no edges, so the query gets an extra segment in which they are, with a stand-in
 * for NULL: an integer that no row holds, or a string that no text or uuid can be.
 */
#include "postgres.h"

#include "core/graph/segment/rows.h"
#include "graph/nulls.h"

const GxGraphString gx_null_string = {"", 1};

static bool
has_null_ends(const GxGraphFooter *footer, int ends)
{
	for (int set = 1; set <= ends; set++)
		if ((set & ~ends) == 0 && (footer->null_ends >> set & 1) != 0)
			return true;
	return false;
}

/* Calls visit for a segment's live rows. With a set of ends, skips those that have no NULL end. */
static void
each_row(const GxSegment *segment, int ends,
		 void (*visit)(const GxGraphReader *, GxGraphRow *, void *), void *arg)
{
	GxGraphRow rows[GX_GRAPH_BLOCK_ROWS];
	GxGraphReader reader;

	gx_graph_open(&reader, segment);
	if (ends != 0 && !has_null_ends(&reader.footer, ends))
		return;
	for (uint32 first = ends != 0 ? reader.footer.edges : 0; first < segment->rows;
		 first += lengthof(rows))
	{
		uint32 count = Min(lengthof(rows), segment->rows - first);

		gx_check_cancel();
		gx_graph_read(&reader, first, count, rows);
		for (uint32 i = 0; i < count; i++)
			if (!gx_graph_row_dead(&reader, first + i))
				visit(&reader, &rows[i], arg);
	}
}

typedef struct Search
{
	GxKey key;
	bool found;
} Search;

static void
look_for_key(const GxGraphReader *reader, GxGraphRow *row, void *arg)
{
	Search *search = arg;

	search->found |= row->key[GX_SOURCE] == search->key || row->key[GX_TARGET] == search->key;
}

GxKey
gx_unused_id(const GxGraphKeys *keys)
{
	GxKey least = 0;
	Search search = {.found = true};

	for (int i = 0; i < keys->count; i++)
		least = Min(least, Min(keys->readers[i].footer.min[GX_SOURCE],
							   keys->readers[i].footer.min[GX_TARGET]));
	if (least > INT64_MIN)
		return least - 1;
	for (uint64 attempt = 1; search.found; attempt++)
	{
		search = (Search){(GxKey) gx_mix(attempt), false};
		for (int i = 0; i < keys->count; i++)
			each_row(keys->readers[i].segment, 0, look_for_key, &search);
	}
	return search.key;
}

typedef struct Filling
{
	int ends;
	GxKey null_id;
	GxRowCollector collector;
} Filling;

static void
add_filled_row(const GxGraphReader *reader, GxGraphRow *row, void *arg)
{
	GxGraphString strings[GX_GRAPH_COLUMNS] = {gx_null_string, gx_null_string};
	Filling *filling = arg;

	if ((row->nulls & GX_GRAPH_ENDS & ~filling->ends) != 0)
		return;
	for (int column = 0; column < GX_GRAPH_COLUMNS; column++)
		if (gx_graph_is_string(row, reader->footer.schema, column))
			strings[column] = gx_graph_string(reader, row->key[column]);
		else if ((row->nulls >> column & 1) != 0)
			row->key[column] = filling->null_id;
	row->nulls &= ~GX_GRAPH_ENDS;
	filling->collector.schema = reader->footer.schema;
	gx_collector_add(&filling->collector, row, strings);
}

bool
gx_null_segment(const GxView *view, int ends, GxKey null_id, GxSegment *segment)
{
	Filling filling = {ends, null_id};
	GxId id = {ends, (uint64) null_id};

	for (const GxSegment *source = view->segments; source < view->segments + view->nsegments;
		 source++)
	{
		uint32 before = filling.collector.rows;

		each_row(source, ends, add_filled_row, &filling);
		if (filling.collector.rows == before)
			continue;
		id = gx_id_extend(gx_id_extend(id, source->data.id.high), source->data.id.low);
		id = gx_id_extend(gx_id_extend(id, source->tombstones.id.high), source->tombstones.id.low);
	}
	if (filling.collector.rows == 0)
		return false;
	*segment = gx_collector_finish(&filling.collector, id);
	return true;
}
