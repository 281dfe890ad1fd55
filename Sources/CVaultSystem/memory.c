#include <malloc.h>
#include <stdlib.h>
#include <string.h>

// glibc keeps a few freed blocks of each size up to 1,032 bytes for each thread, and M_PERTURB does not reach those.
// It hands them out first, so taking more of each size than it keeps gets them all.
void vaultctl_scrub_freed_memory(void) {
    enum { taken = 16 };
    for (size_t size = 24; size <= 1032; size += 16) {
        void *blocks[taken];
        for (int index = 0; index < taken; index++) {
            blocks[index] = malloc(size);
            if (blocks[index]) explicit_bzero(blocks[index], malloc_usable_size(blocks[index]));
        }
        for (int index = 0; index < taken; index++) free(blocks[index]);
    }
}
