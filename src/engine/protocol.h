/*
 * protocol.h
 *	  What backends, the background worker and the engine share.
 *
 * The worker owns the control block, shared memory that outlives each engine. A backend has a
 * socket to the engine and a channel, which is shared memory of its own. To send a request it fills
 * the channel, sets its bit in one of the control block's queues, and waits for the channel's state
 * to change. The socket carries set-up, blobs and wake-ups, and closing it cancels the request.
 */
#ifndef GX_PROTOCOL_H
#define GX_PROTOCOL_H

#include <stdatomic.h>

#include "core/job.h"
#include "core/placement.h"

/* Raised with every change to these structures or to a service's requests and replies. */
#define GX_PROTOCOL_VERSION 7

/* Relative to the data directory. Base backups leave this folder's contents out. */
#define GX_LOCK_PATH "pg_stat_tmp/gpu_index.lock"
#define GX_WORKER_SOCKET "pg_stat_tmp/gpu_index.worker"
#define GX_ENGINE_SOCKET "pg_stat_tmp/gpu_index.engine"

/* The engine's inherited descriptors. Its standard input closes when the worker goes. */
#define GX_CONTROL_FD 3
#define GX_LOCK_FD 4

#define GX_OUT_OF_DESCRIPTORS "the engine ran out of file descriptors"

#define GX_MAX_CONNECTIONS 16384
#define GX_TEXT_LENGTH 240
#define GX_PATH_LENGTH 96

/* Each has runners of its own, so that long jobs never take all those of short ones. */
typedef enum GxQueueKind
{
	GX_QUEUE_SHORT,	  /* small inverted jobs for the GPU, taken in batches */
	GX_QUEUE_VECTORS, /* single searches for the nearest vectors, likewise */
	GX_QUEUE_LONG,	  /* other GPU jobs */
	GX_QUEUE_CPU_SEARCH,
	GX_QUEUE_CPU_TENTATIVE,
	GX_QUEUE_CPU_PATTERN,
	GX_QUEUE_COUNT
} GxQueueKind;

/* The kinds below this are the GPU's. */
#define GX_GPU_QUEUES GX_QUEUE_CPU_SEARCH

typedef struct GxQueue
{
	_Alignas(64) atomic_uint bell; /* a futex, raised with each request */
	atomic_int watchers;		   /* runners that poll, and need no wake-up */
	atomic_int sleepers;
	atomic_int runners;
	atomic_int backlog;	  /* the bits that are set in waiting */
	atomic_int tolerated; /* the backlog that leaves no processor idle, by the latest backend */

	/* Until this time, a runner that has had a short job expects to be back for the next. */
	atomic_int_fast64_t attended_until;
	_Alignas(64) atomic_uint_fast64_t waiting[GX_MAX_CONNECTIONS / 64];
} GxQueue;

typedef struct GxControlBlock
{
	uint32_t version;

	/* Written by the worker. */
	atomic_int engine_pid; /* 0 between engines */
	atomic_uint restarts;
	atomic_int_fast64_t worker_seen; /* gx_now() at its last sign of life */
	atomic_uint_fast64_t device_limit;
	atomic_uint_fast64_t host_limit;
	atomic_uint_fast64_t memory_size; /* gx_memory_size() */
	int gpu_ordinal;
	int cpu_threads;

	/* Written by the engine. */
	atomic_int_fast64_t engine_seen; /* 0 until it takes connections */
	bool has_gpu;
	int processors;
	char device[GX_TEXT_LENGTH]; /* the GPU's name, or why there is none */
	atomic_uint_fast64_t device_allowed;
	atomic_uint_fast64_t device_used;
	atomic_uint_fast64_t device_peak;
	atomic_uint_fast64_t host_used;
	atomic_uint_fast64_t gpu_batches;
	atomic_bool out_of_descriptors; /* it takes no new connection until some are free */
	atomic_uint shortages;			/* how often that has begun */

	/* Written by either. */
	char last_error[GX_TEXT_LENGTH];
	bool last_failed; /* last_error says why the latest engine ended */

	/* Written by backends; see worker/oversize.c. */
	atomic_uint_fast64_t backends_keep;

	_Alignas(64) atomic_uint_fast64_t gpu_queries;
	atomic_uint_fast64_t cpu_queries; /* backends add those that they ran themselves */
	atomic_int in_flight;			  /* jobs that runners have taken */
	GxQueue queues[GX_QUEUE_COUNT];
} GxControlBlock;

typedef enum GxChannelState
{
	GX_CHANNEL_IDLE,
	GX_CHANNEL_REQUESTED,
	GX_CHANNEL_RUNNING,
	GX_CHANNEL_ANSWERED
} GxChannelState;

typedef enum GxOutcome
{
	GX_OUTCOME_DONE,
	GX_OUTCOME_FAILED,
	GX_OUTCOME_LOAD, /* the body lists blobs for the backend to load, as GxId */
	GX_OUTCOME_COLD, /* another backend is loading a blob, or it is not worth loading yet */
	GX_OUTCOME_SOON	 /* the same, but all are short loads that have only just begun */
} GxOutcome;

typedef struct GxAnswer
{
	uint32_t outcome;
	uint32_t error;
	int64_t run_time;
	GxTraffic traffic;
	char message[GX_TEXT_LENGTH];
} GxAnswer;

/* How a backend wants to hear of its answer. */
typedef enum GxWaking
{
	GX_WAKE_NOT,
	GX_WAKE_BY_FUTEX, /* on the channel's state: the cheaper way, for a short sleep */
	GX_WAKE_BY_SOCKET
} GxWaking;

/* The start of a channel's file. The body, a request and then its reply, follows. */
typedef struct GxChannelHead
{
	atomic_uint state;
	atomic_uint waking; /* GxWaking */
	atomic_uint queue;
	atomic_uint_fast64_t body_size;
	atomic_uint_fast64_t working_bytes; /* of the job when it last grew; outlives the engine */
	GxAnswer answer;
} GxChannelHead;

/* A body keeps no more than this between requests. */
#define GX_BODY_KEPT ((size_t) 16 << 20)

/* One side's mapping of a channel. */
typedef struct GxChannel
{
	int fd;
	GxChannelHead *head;
	uint8_t *body;
	size_t mapped;
	size_t used; /* by the latest request */
} GxChannel;

/* Asks for the cache's contents, as GxResidentRow, in place of a service. */
#define GX_LIST_RESIDENT GX_SERVICE_COUNT

/*
 * Each insert makes a new piece of the pending log. One of at most so many bytes travels with a
 * backend's first request for it, since loading it would take two more trips and hold up all
 * readers.
 */
#define GX_MAX_ENCLOSED (120 * 1024)

/*
 * Followed by its indexes, their current blobs' ids, its segments, the service's request and the
 * data of the enclosed segments.
 */
typedef struct GxRequestHead
{
	uint32_t service;
	uint32_t access_mode;
	uint32_t nindexes;
	uint32_t ncurrent;
	uint32_t nsegments;
	uint32_t tentative;
	uint64_t request_size;
	uint64_t work_limit;
	double local_cost;
	double patience; /* as in GxJob; it also bounds what the backend is asked to load */
} GxRequestHead;

typedef struct GxIndexName
{
	uint32_t database;
	uint32_t index;
	char path[GX_PATH_LENGTH]; /* its file; the cache forgets the index when that goes */
} GxIndexName;

typedef struct GxBlobName
{
	GxId id;
	uint64_t size;
} GxBlobName;

typedef struct GxRequestIndex
{
	GxIndexName name;
	uint32_t ncurrent;
	uint32_t nsegments;
	GxBlobName mask; /* the resident part of its page mask; the size is 0 if there is none */
} GxRequestIndex;

typedef struct GxRequestSegment
{
	GxBlobName data;
	GxBlobName tombstones;
	uint32_t rows;
	uint32_t dead;
	uint64_t enclosed; /* whether its data comes with the request */
} GxRequestSegment;

typedef struct GxResidentRow
{
	uint32_t database;
	uint32_t index;
	char kind[48];
	uint64_t device_bytes;
	uint64_t host_bytes;
	GxTraffic traffic;
} GxResidentRow;

typedef enum GxNoteKind
{
	GX_NOTE_CONTROL = 1, /* worker to backend, with the control block's descriptor */
	GX_NOTE_HELLO,		 /* backend to engine, with the channel's */
	GX_NOTE_WELCOME,	 /* value is the connection's number */
	GX_NOTE_BLOB,		 /* backend to engine, with the blob's descriptor */
	GX_NOTE_STORED,		 /* value is 0 if the blob did not fit */
	GX_NOTE_WAKE
} GxNoteKind;

/* A message on a socket. */
typedef struct GxNote
{
	uint32_t kind;
	uint32_t value;
	GxId blob;
} GxNote;

/* These return -1, NULL or false on failure, with errno set. Sockets never block. */
extern int gx_listen(const char *path);
extern int gx_accept(int listener);
extern int gx_connect(const char *path);

/*
 * fd is -1 where no descriptor travels. Receiving gives EAGAIN if nothing has come, and EMFILE if
 * this process had no room for the descriptor.
 */
extern bool gx_note_send(int socket, GxNote note, int fd);
extern bool gx_note_receive(int socket, GxNote *note, int *fd);

/* A file in memory, all of it allocated, that cannot shrink under a mapping. */
extern int gx_shared_create(const char *name, size_t size);
extern void *gx_shared_map(int fd, size_t size, bool writable);

/* Maps a channel's file, or a new one if fd is -1. The channel owns fd, even on failure. */
extern bool gx_channel_open(GxChannel *channel, int fd);
extern void gx_channel_close(GxChannel *channel);

/* Makes the body's first size bytes usable, allocating them if they are to be written. */
extern bool gx_channel_reserve(GxChannel *channel, size_t size, bool writing);

/* Gives back the memory of a large body. */
extern void gx_channel_trim(GxChannel *channel, size_t used);

/* Sleeps until the request is answered, but no longer than some nanoseconds or until a signal. */
extern void gx_channel_sleep(GxChannel *channel, int64_t time);

/* Marks the request as answered, and wakes its backend, which has the socket's other end. */
extern void gx_channel_answer(GxChannel *channel, int socket);

/* Announces a connection's request. */
extern void gx_queue_post(GxQueue *queue, uint32_t connection);

/* Wakes a runner, unless one is about to look at the queue. A long job can prove that wrong. */
extern void gx_queue_ring(GxQueue *queue);

/* Sleeps unless the bell has rung since it read `heard`. */
extern void gx_queue_sleep(GxQueue *queue, unsigned heard);

#endif
