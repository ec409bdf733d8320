/* The loop of a contender in C. src/calls/contender.rs has the protocol. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* The events of the order "Many". */
enum { MANY = 1200 };

/* In `work`: carries out the order, if it has this name. */
#define REPEAT(name, stride, body)                                                                 \
    if (strcmp(rest, " " name "\n") == 0) {                                                        \
        for (long long call = 0; call < calls; call += stride) {                                   \
            body;                                                                                  \
        }                                                                                          \
        return;                                                                                    \
    }

static inline const char *name_of(int number) {
    static char name[32];
    snprintf(name, sizeof name, "kernel %d", number);
    return name;
}

static long long cpu_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Gives `work` each order's number of calls and the rest of its line, until the input ends. */
static void take_orders(void (*work)(long long calls, const char *rest)) {
    char order[128], *rest;
    long long answered_at = cpu_nanos();
    while (fgets(order, sizeof order, stdin)) {
        const long long calls = strtoll(order, &rest, 10);
        work(calls, rest);
        const long long now = cpu_nanos();
        if (printf("%lld\n", now - answered_at) < 0 || fflush(stdout) != 0) {
            exit(EXIT_FAILURE);
        }
        answered_at = now;
    }
}
