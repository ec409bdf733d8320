/* Threads that use the API at once, for valgrind. It makes ROUNDS x THREADS x TASKS flops. */
#include <assert.h>
#include <pthread.h>
#include <stagelog.h>
#include <stdio.h>

enum { ROUNDS = 20, THREADS = 4, TASKS = 300 };

static void *work(void *nothing) {
    const stagelog_id inner = stagelog_event("inner");
    for (int number = 0; number < TASKS; number++) {
        char name[16];
        snprintf(name, sizeof name, "task %d", number % 40);
        const stagelog_id task = stagelog_event(name);
        stagelog_begin(task);
        stagelog_begin(inner);
        stagelog_flops(1);
        stagelog_value("number", number);
        stagelog_end(number % 3 ? inner : task);
        stagelog_end(number % 3 ? task : inner);
    }
    stagelog_begin(stagelog_event("never ended"));
    return nothing;
}

int main(void) {
    const stagelog_id stage = stagelog_stage("round");
    for (int round = 0; round < ROUNDS; round++) {
        pthread_t threads[THREADS];
        stagelog_begin(stage);
        for (int at = 0; at < THREADS; at++) assert(pthread_create(&threads[at], NULL, work, NULL) == 0);
        for (int at = 0; at < THREADS; at++) assert(pthread_join(threads[at], NULL) == 0);
        stagelog_end(stage);
    }
    stagelog_begin(stagelog_event("open"));
    return 0;
}
