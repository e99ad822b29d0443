/*
 * reply.c
 *	  Merges what an executor found into a reply, whose bytes do not depend on how it was found.
 */
#include "core/inverted/reader.h"
#include "core/inverted/reply.h"
#include "core/inverted/sort.h"

/* A share's group, or the group of one of its hits. */
typedef struct Member
{
	GxInvGroup group;
	GxInvText text; /* of a key */
	GxInvHit *hit;
} Member;

typedef struct Merger
{
	const GxInvRequest *request;
	const GxInvReader *readers;
	GxBuffer *reply;
	GxBuffer groups;
	GxBuffer bytes;

	/* For one query. */
	GxBuffer hits;
	GxBuffer members;
	GxBuffer order;
} Merger;

void
gx_inv_check_reply_size(uint64_t size)
{
	if (size >= GX_MESSAGE_LIMIT)
		gx_fail(GX_ERROR_LIMIT, "the result of a batch of searches must be smaller than 4 GB");
}

GxInvPostings *
gx_inv_postings_reply(GxJob *job, uint64_t nlists, uint64_t npostings, uint64_t nexceptions)
{
	uint64_t size = sizeof(GxInvPostings) + nlists * sizeof(uint64_t) +
					npostings * (sizeof(int64_t) + sizeof(uint32_t)) +
					nexceptions * sizeof(GxInvException);
	GxInvPostings *reply;

	gx_inv_check_reply_size(size);
	reply = gx_buffer_extend(&job->reply, size);
	*reply = (GxInvPostings){nlists, npostings, nexceptions};
	return reply;
}

/* Empties a buffer, and returns room for count items in it. */
static void *
reuse(GxBuffer *buffer, size_t count, size_t size)
{
	buffer->sink.size = 0;
	return gx_buffer_extend(buffer, count * size);
}

static Member
describe_member(const Merger *merger, uint32_t segment, uint64_t code)
{
	const GxInvReader *reader = &merger->readers[segment];
	int column = (int) merger->request->header.group_column;
	Member member = {.group.null = code == GX_INV_NULL_GROUP};

	if (member.group.null)
		return member;
	member.group.value = reader->columns[column].values.base + code;
	if (reader->columns[column].kind == GX_INV_KEY)
	{
		gx_inv_entry(reader, column, (uint32_t) code, &member.text);
		member.group.value = gx_inv_padded_head(member.text);
	}
	return member;
}

/* Orders members whose keys are equal. */
static bool
member_before(void *members, uint32_t one, uint32_t other)
{
	const Member *a = (Member *) members + one;
	const Member *b = (Member *) members + other;

	if (a->group.null || b->group.null)
		return a->group.null < b->group.null;
	return a->text.bytes != NULL && gx_inv_text_compare(a->text, b->text) < 0;
}

static uint32_t
list_members(Merger *merger, const GxInvShare *shares, size_t nshares, GxInvHit *hits)
{
	merger->members.sink.size = 0;
	for (const GxInvShare *share = shares; share < shares + nshares; share++)
	{
		Member *member = gx_buffer_extend(
			&merger->members, ((size_t) share->ngroups + share->nhits) * sizeof(Member));

		for (uint32_t i = 0; i < share->ngroups; i++)
		{
			*member = describe_member(merger, share->segment, share->groups[i].value);
			member++->group.count = share->groups[i].count;
		}
		for (uint32_t i = 0; i < share->nhits; i++)
		{
			*member = describe_member(merger, share->segment, hits->group);
			member++->hit = hits++;
		}
		gx_inv_check_reply_size(merger->members.sink.size / sizeof(Member));
	}
	return (uint32_t) (merger->members.sink.size / sizeof(Member));
}

static GxInvGroup *
start_group(Merger *merger, const Member *member)
{
	GxInvGroup *group = gx_buffer_extend(&merger->groups, sizeof(GxInvGroup));

	*group = (GxInvGroup){member->group.value, 0, member->group.null};
	if (member->text.bytes != NULL)
	{
		group->value =
			gx_inv_string_end((GxInvString){(uint32_t) merger->bytes.sink.size, member->text.size});
		gx_sink_write(&merger->bytes.sink, member->text.bytes, member->text.size);
	}
	return group;
}

/* Writes a query's groups, and gives each of its hits the number of its group. */
static void
merge_groups(Merger *merger, const GxInvShare *shares, size_t nshares, GxInvHit *hits,
			 GxInvResult *result)
{
	uint32_t count = list_members(merger, shares, nshares, hits);
	Member *members = (Member *) merger->members.bytes;
	GxInvKeyed *order = reuse(&merger->order, count, sizeof(GxInvKeyed));
	GxInvGroup *group = NULL;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (GxInvKeyed){members[i].group.null ? UINT64_MAX : members[i].group.value, i};
	gx_inv_sort(order, count, member_before, members);
	for (uint32_t i = 0; i < count; i++)
	{
		const Member *member = &members[order[i].item];

		if (i == 0 || gx_inv_keyed_before(order[i - 1], order[i], member_before, members))
		{
			group = start_group(merger, member);
			result->ngroups++;
		}
		group->count += member->group.count;
		if (member->hit != NULL)
			member->hit->group = result->ngroups - 1;
	}
}

static bool
lower_tid(void *hits, uint32_t one, uint32_t other)
{
	return gx_inv_tid(((GxInvHit *) hits)[one].tagged) <
		   gx_inv_tid(((GxInvHit *) hits)[other].tagged);
}

/* Appends the first of a query's hits to the reply, in order, and returns how many. */
static uint32_t
merge_hits(Merger *merger, GxInvHit *hits, uint32_t count, uint64_t limit)
{
	bool ranked = gx_inv_is_ranked(merger->request->header.output);
	GxInvKeyed *order = reuse(&merger->order, count, sizeof(GxInvKeyed));
	GxInvHit *out;

	for (uint32_t i = 0; i < count; i++)
		order[i] = (GxInvKeyed){
			ranked ? ~gx_inv_double_key(hits[i].score) : gx_inv_tid(hits[i].tagged), i};
	gx_inv_sort(order, count, lower_tid, hits);
	count = (uint32_t) GX_MIN(count, limit);
	gx_inv_check_reply_size(merger->reply->sink.size + count * sizeof(GxInvHit));
	out = gx_buffer_extend(merger->reply, count * sizeof(GxInvHit));
	for (uint32_t i = 0; i < count; i++)
		out[i] = hits[order[i].item];
	return count;
}

/* Appends the hits of shares that are in TID order already, as a rule; false if they are not. */
static bool
append_ordered_hits(Merger *merger, const GxInvShare *shares, size_t nshares, uint64_t limit,
					GxInvResult *result)
{
	uint64_t count = 0;
	GxTid last = 0;

	for (const GxInvShare *share = shares; share < shares + nshares; count += share++->nhits)
	{
		for (uint32_t i = 0; i < share->nhits; last = gx_inv_tid(share->hits[i++].tagged))
		{
			if (gx_inv_tid(share->hits[i].tagged) < last)
				return false;
		}
	}
	count = GX_MIN(count, limit);
	gx_inv_check_reply_size(merger->reply->sink.size + count * sizeof(GxInvHit));
	for (GxInvHit *out = gx_buffer_extend(merger->reply, count * sizeof(GxInvHit));
		 result->nhits < count; shares++)
	{
		uint32_t taken = (uint32_t) GX_MIN(shares->nhits, count - result->nhits);

		if (taken > 0)
			memcpy(out + result->nhits, shares->hits, taken * sizeof(GxInvHit));
		result->nhits += taken;
	}
	return true;
}

static void
merge_query(Merger *merger, const GxInvQuery *query, const GxInvShare *shares, size_t nshares,
			GxInvResult *result)
{
	uint32_t output = merger->request->header.output;
	bool counts = output == GX_INV_COUNT || output == GX_INV_GROUPS;
	uint64_t limit = counts ? UINT64_MAX : query->limit;
	GxInvHit *hits;

	for (size_t i = 0; counts && i < nshares; i++)
		result->count += shares[i].count;
	if ((output == GX_INV_ROWS || output == GX_INV_COUNT) &&
		append_ordered_hits(merger, shares, nshares, limit, result))
		return;
	reuse(&merger->hits, 0, 0);
	for (const GxInvShare *share = shares; share < shares + nshares; share++)
		gx_sink_write(&merger->hits.sink, share->hits, share->nhits * sizeof(GxInvHit));
	gx_inv_check_reply_size(merger->hits.sink.size / sizeof(GxInvHit));
	hits = (GxInvHit *) merger->hits.bytes;
	if (output == GX_INV_GROUPS)
		merge_groups(merger, shares, nshares, hits, result);
	result->nhits =
		merge_hits(merger, hits, (uint32_t) (merger->hits.sink.size / sizeof(GxInvHit)), limit);
}

void
gx_inv_reply_write(GxJob *job, const GxInvRequest *request, const GxInvReader *readers,
				   const GxInvShare *shares, size_t nshares)
{
	Merger merger = {request, readers, &job->reply};
	GxBuffer *buffers[] = {&merger.groups, &merger.bytes, &merger.hits, &merger.members,
						   &merger.order};
	GxInvReply header = {request->nqueries};
	size_t next = 0;

	for (size_t i = 0; i < sizeof(buffers) / sizeof(buffers[0]); i++)
		gx_buffer_init(buffers[i]);
	gx_buffer_extend(&job->reply, sizeof(header) + request->nqueries * sizeof(GxInvResult));
	for (uint32_t i = 0; i < request->nqueries; i++)
	{
		GxInvResult result = {.first_hit = header.nhits, .first_group = header.ngroups};
		size_t first = next;

		while (next < nshares && shares[next].query == i)
			next++;
		if (next > first)
			merge_query(&merger, &request->queries[i], shares + first, next - first, &result);
		((GxInvResult *) (job->reply.bytes + sizeof(header)))[i] = result;
		header.nhits += result.nhits;
		header.ngroups += result.ngroups;
	}
	gx_inv_check_reply_size(job->reply.sink.size + merger.groups.sink.size +
							merger.bytes.sink.size);
	header.nbytes = (uint32_t) merger.bytes.sink.size;
	memcpy(job->reply.bytes, &header, sizeof(header));
	gx_sink_write(&job->reply.sink, merger.groups.bytes, merger.groups.sink.size);
	gx_sink_write(&job->reply.sink, merger.bytes.bytes, merger.bytes.sink.size);
	for (size_t i = 0; i < sizeof(buffers) / sizeof(buffers[0]); i++)
		gx_free(buffers[i]->bytes);
}
