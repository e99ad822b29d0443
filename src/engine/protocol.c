/*
 * protocol.c
 *	  Sockets, shared memory and queues; linked into both the engine and the extension.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/clock.h"
#include "engine/protocol.h"

/* A multiple of every page size. */
#define BODY_OFFSET ((size_t) 64 << 10)

/* A body starts this large. */
#define BODY_INITIAL ((size_t) 16 << 10)

typedef union DescriptorSpace
{
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
} DescriptorSpace;

static int
abandon(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

static int
open_socket(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){.sun_family = AF_UNIX};
	snprintf(address->sun_path, sizeof address->sun_path, "%s", path);
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int
gx_listen(const char *path)
{
	struct sockaddr_un address;
	int fd = open_socket(path, &address);

	if (fd < 0)
		return -1;
	unlink(path);
	if (bind(fd, (struct sockaddr *) &address, sizeof address) != 0 ||
		chmod(path, S_IRUSR | S_IWUSR) != 0 || listen(fd, SOMAXCONN) != 0)
		return abandon(fd);
	return fd;
}

/* Admits this process's own user only. */
int
gx_accept(int listener)
{
	int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct ucred peer;
	socklen_t size = sizeof peer;

	if (fd < 0)
		return -1;
	errno = EPERM;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
		return abandon(fd);
	return fd;
}

int
gx_connect(const char *path)
{
	struct sockaddr_un address;
	int fd = open_socket(path, &address);

	if (fd >= 0 && connect(fd, (struct sockaddr *) &address, sizeof address) != 0)
		return abandon(fd);
	return fd;
}

bool
gx_note_send(int socket, GxNote note, int fd)
{
	struct iovec content = {&note, sizeof note};
	struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
	DescriptorSpace control = {.space = {0}};

	if (fd >= 0)
	{
		control.header.cmsg_len = CMSG_LEN(sizeof fd);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
		message.msg_control = &control;
		message.msg_controllen = sizeof control;
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof note;
}

bool
gx_note_receive(int socket, GxNote *note, int *fd)
{
	struct iovec content = {note, sizeof *note};
	DescriptorSpace control;
	struct msghdr message = {.msg_iov = &content,
							 .msg_iovlen = 1,
							 .msg_control = &control,
							 .msg_controllen = CMSG_LEN(sizeof *fd)};
	ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

	*fd = -1;
	if (size < 0)
		return false;
	if (CMSG_FIRSTHDR(&message) != NULL && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
	if (size == sizeof *note && (message.msg_flags & MSG_CTRUNC) == 0)
		return true;
	errno = size == sizeof *note ? EMFILE : ECONNRESET;
	if (*fd >= 0)
		*fd = abandon(*fd);
	return false;
}

/* Allocates part of a file in memory, so that touching it cannot raise SIGBUS. */
static bool
allocate(int fd, size_t offset, size_t size)
{
	/* A signal undoes the call that it interrupts, so each call is kept short. */
	const size_t piece = (size_t) 8 << 20;

	for (size_t done = 0; done < size;)
	{
		if (fallocate(fd, 0, (off_t) (offset + done), (off_t) GX_MIN(piece, size - done)) == 0)
			done += piece;
		else if (errno != EINTR)
			return false;
	}
	return true;
}

int
gx_shared_create(const char *name, size_t size)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && (!allocate(fd, 0, size) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) != 0))
		return abandon(fd);
	return fd;
}

/* Whether a file is this long, and will stay so. */
static bool
holds(int fd, size_t size)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);

	errno = EINVAL;
	return seals >= 0 && (seals & F_SEAL_SHRINK) != 0 && fstat(fd, &status) == 0 &&
		   (size_t) status.st_size >= size;
}

static void *
map(int fd, size_t offset, size_t size, bool writable)
{
	void *memory;

	if (!holds(fd, offset + size))
		return NULL;
	memory =
		mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, (off_t) offset);
	return memory != MAP_FAILED ? memory : NULL;
}

void *
gx_shared_map(int fd, size_t size, bool writable)
{
	return map(fd, 0, size, writable);
}

bool
gx_channel_open(GxChannel *channel, int fd)
{
	*channel = (GxChannel){.fd = fd};
	if (fd < 0)
		channel->fd = gx_shared_create("gpu_index channel", sizeof(GxChannelHead));
	if (channel->fd >= 0)
		channel->head = map(channel->fd, 0, sizeof(GxChannelHead), true);
	if (channel->head != NULL && gx_channel_reserve(channel, BODY_INITIAL, true))
		return true;
	gx_channel_close(channel);
	return false;
}

void
gx_channel_close(GxChannel *channel)
{
	if (channel->body != NULL)
		munmap(channel->body, channel->mapped);
	if (channel->head != NULL)
		munmap(channel->head, sizeof(GxChannelHead));
	if (channel->fd >= 0)
		abandon(channel->fd);
	*channel = (GxChannel){.fd = -1};
}

bool
gx_channel_reserve(GxChannel *channel, size_t size, bool writing)
{
	uint8_t *body;

	/* What is mapped beyond GX_BODY_KEPT may have been punched out, and must be allocated again. */
	if (size <= GX_MIN(channel->mapped, GX_BODY_KEPT))
		return true;
	errno = EMSGSIZE;
	if (size > GX_MESSAGE_LIMIT)
		return false;
	size = GX_ROUND_UP(size, BODY_INITIAL);
	if (writing && !allocate(channel->fd, BODY_OFFSET, size))
		return false;
	if (size <= channel->mapped)
		return true;
	body = map(channel->fd, BODY_OFFSET, size, true);
	if (body == NULL)
		return false;
	if (channel->body != NULL)
		munmap(channel->body, channel->mapped);
	channel->body = body;
	channel->mapped = size;
	return true;
}

void
gx_channel_trim(GxChannel *channel, size_t used)
{
	if (used > GX_BODY_KEPT)
		fallocate(channel->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				  BODY_OFFSET + GX_BODY_KEPT, GX_MESSAGE_LIMIT);
}

void
gx_channel_sleep(GxChannel *channel, int64_t time)
{
	GxChannelHead *head = channel->head;

	head->waking = GX_WAKE_BY_FUTEX;
	for (unsigned state; (state = head->state) != GX_CHANNEL_ANSWERED;)
		if (syscall(SYS_futex, &head->state, FUTEX_WAIT, state, &(struct timespec){0, time}, NULL,
					0) != 0 &&
			errno != EAGAIN)
			return;
}

void
gx_channel_answer(GxChannel *channel, int socket)
{
	GxChannelHead *head = channel->head;
	GxWaking waking;

	/*
	 * The backend sets waking and then reads the state, so one of the two sees the other. Only it
	 * clears waking, which by now may be that of its next request.
	 */
	head->state = GX_CHANNEL_ANSWERED;
	waking = head->waking;
	if (waking == GX_WAKE_BY_FUTEX)
		syscall(SYS_futex, &head->state, FUTEX_WAKE, 1, NULL, NULL, 0);
	else if (waking == GX_WAKE_BY_SOCKET)
		gx_note_send(socket, (GxNote){.kind = GX_NOTE_WAKE}, -1);
}

void
gx_queue_post(GxQueue *queue, uint32_t connection)
{
	uint64_t bit = (uint64_t) 1 << (connection % 64);

	if ((atomic_fetch_or(&queue->waiting[connection / 64], bit) & bit) == 0)
		queue->backlog++;
	gx_queue_ring(queue);
}

/*
 * Whether the runners that are awake are enough. While the processors are busy, another would take
 * longer to wake than a short job does, and would start with cold caches.
 */
static bool
is_attended(const GxQueue *queue)
{
	return queue->tolerated > 0 && queue->backlog <= queue->tolerated &&
		   queue->sleepers < queue->runners && gx_now() < queue->attended_until;
}

void
gx_queue_ring(GxQueue *queue)
{
	queue->bell++;
	if (queue->watchers == 0 && queue->sleepers > 0 && !is_attended(queue))
		syscall(SYS_futex, &queue->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void
gx_queue_sleep(GxQueue *queue, unsigned heard)
{
	queue->sleepers++;
	syscall(SYS_futex, &queue->bell, FUTEX_WAIT, heard, NULL, NULL, 0);
	queue->sleepers--;
}
