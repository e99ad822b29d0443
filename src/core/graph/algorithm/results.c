/*
 * results.c
 *	  Writes an algorithm's reply: a count, a count for each class, the best rows, or all of them.
 */
#include "core/graph/algorithm/task.h"
#include "core/sort.h"

/* The best k rows are sought among the best of so many times k shares of the rows, at least. */
#define SHARES_PER_ROW 4
#define LEAST_SHARES 512

/* The k-th best of the shares' best is no better than the k-th best row, and seldom far worse. */
static void
keep_best(GxAlgorithmTask *task, GxReporting *work, uint32_t best)
{
	GxCsrDevice *device = task->csr->device;
	uint32_t slots = gx_wanted_slots(&work->results);
	int64_t *standings;

	if ((uint64_t) best * SHARES_PER_ROW >= slots)
		return;
	work->nstandings = GX_MAX(best * SHARES_PER_ROW, GX_MIN(LEAST_SHARES, slots));
	work->standings = GX_SCRATCH(device, uint64_t, work->nstandings);
	gx_task_run(task, GX_STEP_clear_standings, work, work->nstandings);
	gx_task_run(task, GX_STEP_note_standings, work, slots);
	standings = GX_NEW(int64_t, work->nstandings);
	device->fetch(device, standings, work->standings, work->nstandings * sizeof(int64_t));
	gx_keys_sort(standings, work->nstandings);
	work->last_standing = (uint64_t) standings[best - 1];
}

static void
tally_classes(GxAlgorithmTask *task, GxReporting *work)
{
	work->tallies = gx_csr_zeros(task->csr->device, work->results.count * sizeof(uint32_t));
	gx_task_run(task, GX_STEP_tally_classes, work,
				GX_CEIL_DIV(gx_wanted_slots(&work->results), GX_TALLIED_SLOTS));
}

static void
write_rows(GxAlgorithmTask *task, GxReporting *work, uint32_t items, GxGraphReply *reply)
{
	GxCsrDevice *device = task->csr->device;
	GxBuffer *message = &task->csr->job->reply;
	size_t nweights = work->tallies != NULL ? reply->count : 0;

	reply->cells = gx_message_append(message, NULL, reply->count * work->width, sizeof(GxKey));
	reply->weights = gx_message_append(message, NULL, nweights, sizeof(uint64_t));
	work->cells = GX_SCRATCH(device, GxKey, reply->cells.count + nweights);
	work->weights = (uint64_t *) work->cells + reply->cells.count;
	device->scan(device, work->before, items);
	gx_task_run(task, GX_STEP_write_rows, work, items);
	device->fetch(device, message->bytes + reply->cells.offset, work->cells,
				  (reply->cells.count + nweights) * sizeof(GxKey));
}

void
gx_report_results(GxAlgorithmTask *task, GxResults results, GxGraphReply *reply)
{
	const GxGraphRequest *request = task->csr->request;
	const GxAlgorithm *algorithm = task->algorithm;
	GxReporting work = {results, task->csr->vertices, .width = request->outputs.count,
						.order = algorithm->order,
						.descending = (algorithm->flags & GX_ALGORITHM_DESCENDING) != 0};
	uint32_t items = gx_wanted_slots(&results);

	if (results.count == 0 || items == 0)
		return;
	memcpy(work.fields, GX_SPAN(uint8_t, request, request->outputs), work.width);
	if (request->action == GX_GRAPH_COUNT_GROUPS)
	{
		tally_classes(task, &work);
		items = results.count;
	}
	else if ((algorithm->flags & GX_ALGORITHM_BOUNDED) != 0)
		work.last_standing = gx_standing_of(&work, algorithm->bound);
	else if (algorithm->best > 0 && algorithm->order != GX_FIELD_ID)
		keep_best(task, &work, algorithm->best);
	if (work.width > 0)
		work.before = GX_SCRATCH(task->csr->device, uint32_t, items);
	reply->count = gx_task_sum(task, GX_STEP_count_rows, &work, items);
	if (algorithm->best > 0 && algorithm->order == GX_FIELD_ID && work.tallies == NULL)
		reply->count = GX_MIN(reply->count, algorithm->best);
	work.rows = reply->count;
	if (reply->count * work.width > 0)
		write_rows(task, &work, items, reply);
}
