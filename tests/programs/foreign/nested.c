/* Long events in a nest, with one small write in each gap in turn. */
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <stagelog.h>
#include <stdio.h>
#include <time.h>

static void spin(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 2000000);
}

int main(void) {
    const stagelog_id outer = stagelog_event("outer"), inner = stagelog_event("inner");
    FILE *stream = fopen("/dev/null", "w");
    const int descriptor = open("/dev/null", O_WRONLY);
    assert(stream != NULL && setvbuf(stream, NULL, _IONBF, 0) == 0);
    for (int step = 0; step < 40; step++) {
        stagelog_begin(outer);
        assert(step % 4 != 0 || dprintf(descriptor, "ten bytes.") == 10);
        stagelog_begin(inner);
        spin();
        stagelog_end(inner);
        assert(step % 4 != 1 || fputc('.', stream) == '.');
        stagelog_end(outer);
        assert(step % 4 != 2 || fprintf(stream, "%100d", step) == 100);
    }
    return fclose(stream);
}
