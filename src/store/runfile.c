/*
 * runfile.c
 *	  Writes runs to files or to the index, and merges them.
 *
 * A file holds its runs, then a GxRun for each, then the size of those.
 */
#include "postgres.h"

#include "store/runs.h"

/* The most runs that one merge takes. */
#define MERGE_WIDTH 512

void
gx_output_to_index(GxRunOutput *output, Relation index)
{
	*output = (GxRunOutput){.index = index};
}

void
gx_output_to_file(GxRunOutput *output, File file)
{
	*output = (GxRunOutput){.file = file, .spool = gx_spool_create(file)};

	/* Allocating now keeps the directory in this context, wherever it is when it grows. */
	gx_buffer_init(&output->directory);
	gx_buffer_extend(&output->directory, 0);
}

GxSink *
gx_output_begin(GxRunOutput *output)
{
	output->sink = output->index != NULL ? gx_blob_begin(output->index)
										 : gx_spool_begin(output->spool, &output->offset);
	return output->sink;
}

void
gx_output_end(GxRunOutput *output, BlockNumber first_block, uint32 rows)
{
	if (output->index != NULL)
	{
		GxEntry entry = {.data = gx_blob_end(output->sink), .rows = rows};

		gx_meta_publish(output->index, &(GxChange){.added = &entry});
	}
	else
	{
		GxRun run = {output->offset, output->sink->size, first_block, rows, NULL};

		gx_sink_write(&output->directory.sink, &run, sizeof(run));
	}
}

File
gx_output_finish(GxRunOutput *output)
{
	GxSink *sink = gx_output_begin(output);

	gx_sink_write(sink, output->directory.bytes, output->directory.sink.size);
	gx_sink_write(sink, &output->directory.sink.size, sizeof(uint64));
	gx_spool_finish(output->spool);
	return output->file;
}

void
gx_runs_map(File file, GxBuffer *runs)
{
	uint64 size;
	const uint8 *bytes = gx_file_map(file, &size);
	const uint8 *end = bytes + size - sizeof(uint64);

	for (const GxRun *run = (const GxRun *) (end - *(const uint64 *) end);
		 run < (const GxRun *) end; run++)
	{
		GxRun *mapped = gx_buffer_extend(runs, sizeof(GxRun));

		*mapped = *run;
		mapped->bytes = bytes + run->offset;
	}
}

/* Merges the first of some runs with as many of the next as it can, and returns their number. */
static size_t
merge_group(const GxFormat *format, const GxRun *runs, size_t count, size_t memory,
			GxRunOutput *output)
{
	MemoryContext outer = gx_scratch_begin();
	GxSegment *inputs = GX_NEW_ZERO(GxSegment, Min(count, MERGE_WIDTH));
	uint32 rows = 0;
	size_t taken = 0;

	for (; taken < Min(count, MERGE_WIDTH) && rows + runs[taken].rows <= GX_SEGMENT_MAX_ROWS;
		 taken++)
	{
		inputs[taken].data = (GxBlob){.size = runs[taken].size, .bytes = runs[taken].bytes};
		inputs[taken].rows = runs[taken].rows;
		rows += runs[taken].rows;
	}
	format->merge(inputs, (int) taken, memory, gx_output_begin(output));
	gx_output_end(output, runs[0].first_block, rows);
	gx_scratch_end(outer);
	return taken;
}

static void
merge_pass(const GxFormat *format, const GxBuffer *runs, size_t memory, GxRunOutput *output)
{
	size_t count = runs->sink.size / sizeof(GxRun);

	for (size_t done = 0; done < count;)
		done +=
			merge_group(format, (const GxRun *) runs->bytes + done, count - done, memory, output);
}

/* Orders runs by their place in the table. Those that split a block are in one file. */
static int
compare_runs(const void *a, const void *b)
{
	const GxRun *left = a;
	const GxRun *right = b;

	if (left->first_block != right->first_block)
		return left->first_block < right->first_block ? -1 : 1;
	return (left->offset > right->offset) - (left->offset < right->offset);
}

void
gx_runs_merge(const GxFormat *format, GxBuffer *runs, size_t memory, GxRunOutput *output)
{
	if (runs->sink.size > 0)
		qsort(runs->bytes, runs->sink.size / sizeof(GxRun), sizeof(GxRun), compare_runs);
	while (runs->sink.size / sizeof(GxRun) > MERGE_WIDTH)
	{
		GxRunOutput pass;

		gx_output_to_file(&pass, OpenTemporaryFile(false));
		merge_pass(format, runs, memory, &pass);
		runs->sink.size = 0;
		gx_runs_map(gx_output_finish(&pass), runs);
	}
	merge_pass(format, runs, memory, output);
}
