/* The emulator keeps all of CUB in one header. */
#include <cub/cub.cuh>
