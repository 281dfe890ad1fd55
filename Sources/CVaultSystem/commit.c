#include "shim.h"

// Scripts/build.sh links another definition, which takes the place of this one.
__attribute__((weak)) const char *vaultctl_commit(void) { return "unknown"; }
