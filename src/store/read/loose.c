/*
 * loose.c
 *	  A backend's copy of the newest records of the pending log, which are in no large piece yet.
 *
 * To follow a commit, a backend copies that commit's records and does no more. They are built into
 * segments only when a query asks for them.
 */
#include "postgres.h"

#include "store/context.h"
#include "store/read/loose.h"
#include "store/read/pieces.h"
#include "store/read/view.h"

typedef struct Row
{
	uint64 end; /* of its record, in the log */
	GxTid tid;
	void *notes;
	GxBlobCopy *piece; /* held; the latest that was made of this row and some after it, or NULL */
	int piece_rows;
} Row;

struct GxLoose
{
	MemoryContext context;
	MemoryContextCallback callback;
	int holders;
	size_t charged; /* to gx_cache_bytes */
	GxId owner;
	uint64 begin;
	GxBuffer bytes;
	GxBuffer rows;
};

static Row *
row_at(const GxLoose *loose, int number)
{
	Assert(number < gx_loose_count(loose));
	return (Row *) loose->rows.bytes + number;
}

static void
destroy(void *arg)
{
	GxLoose *loose = arg;

	gx_cache_bytes -= loose->charged;
	for (int i = 0; i < gx_loose_count(loose); i++)
		if (row_at(loose, i)->piece != NULL)
			gx_copy_drop(row_at(loose, i)->piece);
}

static void
charge(GxLoose *loose)
{
	size_t bytes = MemoryContextMemAllocated(loose->context, false);

	gx_cache_bytes += bytes - loose->charged;
	loose->charged = bytes;
}

GxLoose *
gx_loose_create(GxId owner, uint64 begin)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "gpu_index loose rows", ALLOCSET_SMALL_SIZES);
	GxLoose *loose = MemoryContextAllocZero(context, sizeof(GxLoose));

	loose->context = context;
	loose->owner = owner;
	loose->begin = begin;
	gx_buffer_init(&loose->bytes);
	gx_buffer_init(&loose->rows);
	gx_on_reset(context, &loose->callback, destroy, loose);
	return loose;
}

void
gx_loose_hold(GxLoose *loose)
{
	if (loose->holders++ == 0)
		MemoryContextSetParent(loose->context, gx_cache_context());
}

void
gx_loose_drop(GxLoose *loose)
{
	if (loose != NULL && --loose->holders == 0)
		MemoryContextDelete(loose->context);
}

int
gx_loose_count(const GxLoose *loose)
{
	return (int) (loose->rows.sink.size / sizeof(Row));
}

uint64
gx_loose_position(const GxLoose *loose, int number)
{
	return number == 0 ? loose->begin : row_at(loose, number - 1)->end;
}

static const char *
bytes_at(const GxLoose *loose, uint64 position)
{
	return (const char *) loose->bytes.bytes + (position - loose->begin);
}

static void
add_row(GxLoose *loose, GxLogReader *reader)
{
	const char *record = reader->next;
	uint64 position = reader->position;
	GxTid tid = gx_log_next(reader).tid;
	MemoryContext caller = MemoryContextSwitchTo(loose->context);

	/* An error may have left bytes without a row. */
	loose->bytes.sink.size = position - loose->begin;
	gx_sink_write(&loose->bytes.sink, record, reader->position - position);
	gx_sink_write(&loose->rows.sink, &(Row){reader->position, tid}, sizeof(Row));
	MemoryContextSwitchTo(caller);
}

bool
gx_loose_extend(GxLoose *loose, Relation index, const GxMeta *meta)
{
	uint64 end = gx_loose_position(loose, gx_loose_count(loose));
	GxLogReader reader;

	Assert(end <= meta->log_end);
	if (!gx_log_open(&reader, index, meta, end))
		return false;
	while (reader.position < reader.end)
		add_row(loose, &reader);
	charge(loose);
	return true;
}

GxLooseRow
gx_loose_row(const GxLoose *loose, int number)
{
	const Row *row = row_at(loose, number);
	uint64 begin = gx_loose_position(loose, number) + sizeof(GxLogHeader);

	return (GxLooseRow){row->tid, bytes_at(loose, begin), row->end - begin};
}

void *
gx_loose_notes(GxLoose *loose, int number, size_t size)
{
	Row *row = row_at(loose, number);

	if (row->notes == NULL)
	{
		row->notes = MemoryContextAllocZero(loose->context, size);
		charge(loose);
	}
	return row->notes;
}

GxBlobCopy *
gx_loose_piece(GxLoose *loose, Relation index, int first, int count)
{
	uint64 begin = gx_loose_position(loose, first);
	GxLogReader reader = {index, bytes_at(loose, begin), begin,
						  gx_loose_position(loose, first + count)};
	Row *row = row_at(loose, first);
	MemoryContext outer;
	GxBlobCopy *piece;
	uint32 rows;

	if (row->piece != NULL && row->piece_rows == count)
		return row->piece;
	outer = gx_scratch_begin();
	piece = gx_piece_make(&reader, loose->owner, reader.end, false, &rows);
	gx_copy_hold(piece, gx_cache_context());
	gx_scratch_end(outer);
	if (row->piece != NULL)
		gx_copy_drop(row->piece);
	row->piece = piece;
	row->piece_rows = count;
	return piece;
}
