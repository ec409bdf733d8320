/* long_call event|stage|floor warm|cold DEPTH prints the median nanoseconds that DEPTH nested regions
 * add to work of over 2 ms, which spins or sweeps memory. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stagelog.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { CALLS = 400, LINE = 64, AT_LEAST = 2000000, GAP = 2000, PAUSE = 100000 };
/* Larger than any one core's share of the caches. */
static volatile char memory[128 << 20];

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static long long work(size_t bytes, long long at_least) {
    const long long start = now();
    long long spent;
    for (size_t at = 0; at < bytes; at += LINE) {
        memory[at]++;
    }
    while ((spent = now() - start) < at_least) {
    }
    return spent;
}

static int io_file;

/* The floor: the system calls that give a thread's default counters, and nothing else. */
static void ask_the_kernel(stagelog_id region) {
    struct rusage usage;
    struct timespec time;
    char text[256];
    (void)region;
    if (getrusage(RUSAGE_THREAD, &usage) != 0 || clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) != 0 ||
        pread(io_file, text, sizeof text, 0) <= 0) {
        exit(EXIT_FAILURE);
    }
}

static int compare(const void *left, const void *right) {
    const long long a = *(const long long *)left, b = *(const long long *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        return EXIT_FAILURE;
    }
    const stagelog_id region = strcmp(argv[1], "stage") == 0 ? stagelog_stage("s") : stagelog_event("e");
    const int is_floor = strcmp(argv[1], "floor") == 0;
    void (*const begin)(stagelog_id) = is_floor ? ask_the_kernel : stagelog_begin;
    void (*const end)(stagelog_id) = is_floor ? ask_the_kernel : stagelog_end;
    io_file = open("/proc/thread-self/io", O_RDONLY);
    const size_t bytes = strcmp(argv[2], "cold") == 0 ? sizeof memory : 0;
    const int depth = atoi(argv[3]);
    long long costs[CALLS];
    stagelog_begin(stagelog_stage("outer"));
    for (int call = 0; call < CALLS; call++) {
        const long long start = now();
        long long worked = 0;
        for (int level = 0; level < depth; level++) {
            /* Edges that touch would share a whole reading. A library's are further apart. */
            worked += level > 0 ? work(0, GAP) : 0;
            begin(region);
        }
        worked += work(bytes, AT_LEAST);
        for (int level = 0; level < depth; level++) {
            worked += level > 0 ? work(0, GAP) : 0;
            end(region);
        }
        costs[call] = now() - start - worked;
        /* A begin right after an end would share its reading. */
        work(0, PAUSE);
    }
    qsort(costs, CALLS, sizeof *costs, compare);
    return printf("%lld\n", costs[CALLS / 2]) < 0;
}
