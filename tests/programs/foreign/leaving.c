/* Serial endings: leaving [return | thread | quick | signals]. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *work(void *unused) {
    const struct timespec pause = {0, 300000000};
    nanosleep(&pause, NULL);
    puts("worker");
    return unused;
}

static void say_goodbye(void) {
    puts("goodbye");
}

int main(int argc, char **argv) {
    const char *ending = argc > 1 ? argv[1] : "";
    if (strcmp(ending, "thread") == 0) {
        pthread_t thread;
        if (atexit(say_goodbye) != 0 || pthread_create(&thread, NULL, work, NULL) != 0) {
            return 1;
        }
        pthread_exit(NULL);
    }
    if (strcmp(ending, "quick") == 0) {
        quick_exit(0);
    }
    if (strcmp(ending, "signals") == 0) {
        struct sigaction action;
        sigset_t mask;
        sigaction(SIGPIPE, NULL, &action);
        sigprocmask(SIG_BLOCK, NULL, &mask);
        printf("%d %d\n", action.sa_handler == SIG_IGN, sigismember(&mask, SIGUSR1));
    }
    return 0;
}
