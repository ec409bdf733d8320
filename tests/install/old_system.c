/* What could go wrong between the hooks and an old system's own libraries. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* This glibc lacks it, so a program tests for it, and finds the hook. */
ssize_t copy_file_range(int, off64_t *, int, off64_t *, size_t, unsigned) __attribute__((weak));

static int ends[2];

static void *wait_for_ever(void *byte) { return read(ends[0], byte, 1) == 1 ? byte : NULL; }

int main(void) {
    const int file = open("data", O_CREAT | O_RDWR, 0600);
    assert(write(file, "12345", 5) == 5);
    assert(copy_file_range(file, NULL, file, NULL, 1, 0) == -1 && errno == ENOSYS);

    /* libgcc unwinds the thread through the hook. */
    pthread_t thread;
    char byte;
    void *result;
    assert(pipe(ends) == 0 && pthread_create(&thread, NULL, wait_for_ever, &byte) == 0);
    assert(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
    assert(result == PTHREAD_CANCELED);
    puts("cancelled");
    return 0;
}
