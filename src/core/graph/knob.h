/* Temporary: variants of a design, side by side in one benchmark run. */
#include <fcntl.h>
#include <sys/mman.h>
static inline uint32_t
gx_knob(int number, uint32_t usual)
{
	static volatile uint32_t *knobs;
	static int tried;

	if (!tried)
	{
		int file = open("/tmp/pat/knobs", O_RDONLY);

		knobs = file < 0 ? NULL : (uint32_t *) mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0);
		tried = 1;
	}
	return knobs != NULL && knobs[number] != 0 ? knobs[number] : usual;
}
