/* What could go wrong between the hooks and an old system's own libraries. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static int ends[2];

static void *wait_for_ever(void *byte) { return read(ends[0], byte, 1) == 1 ? byte : NULL; }

int main(void) {
    const int file = open("data", O_CREAT | O_RDWR, 0600);
    assert(write(file, "12345", 5) == 5);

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
