// Preloaded, this acts like a busy machine: a thread that yields its core gets it back 20 ms later.

#include <time.h>

int sched_yield(void) { return nanosleep(&(struct timespec){0, 20000000}, NULL); }
