/* A serial program that moves known bytes through each kind of file call, and some that are not. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char block[1 << 16];
static int data;
static sigjmp_buf escape;

static void on_signal(int signal) {
    assert(write(data, block, 1000) == 1000);
    if (signal == SIGUSR2) {
        siglongjmp(escape, 1);
    }
}

/* None of this is recorded. */
static void elsewhere(void) {
    struct sigaction action;
    assert(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    assert(signal(SIGUSR1, on_signal) == SIG_DFL && signal(SIGUSR1, on_signal) == on_signal);
    signal(SIGUSR2, on_signal);
    raise(SIGUSR1);
    if (sigsetjmp(escape, 1) == 0) {
        raise(SIGUSR2);
    }
    if (fork() == 0) {
        exit(write(data, block, 1000) != 1000);
    }
    int status;
    assert(wait(&status) > 0 && status == 0);

    const int kernels = open("/proc/self/status", O_RDONLY);
    assert(read(kernels, block, 10) == 10 && close(kernels) == 0);
}

static void system_calls(void) {
    data = open("data.bin", O_CREAT | O_RDWR, 0600);
    elsewhere();
    errno = EDOM;
    for (int times = 0; times < 3; times++) {
        assert(write(data, block, sizeof block) == sizeof block && errno == EDOM);
    }
    assert(pread(data, block, 500, 0) == 500 && read(data, block, 9) == 0);
    assert(fsync(data) == 0 && close(data) == 0);
    assert(write(data, block, 1) == -1 && errno == EBADF);

    /* These get the file's number. */
    int ends[2];
    assert(pipe(ends) == 0 && write(ends[1], block, 50) == 50 && read(ends[0], block, 50) == 50);
}

static void streams(void) {
    FILE *file = fopen("data.txt", "w+");
    for (int line = 0; line < 1000; line++) {
        fprintf(file, "%04d %.1f %s %d %d %d %d %.1f\n", line, 0.5, "text", 1, 2, 3, 4, 1.5);
    }
    for (int times = 0; times < 5000; times++) {
        assert(fwrite(block, 4, 2, file) == 2);
        fputc('x', file);
    }
    rewind(file);
    char line[64];
    assert(fgets(line, sizeof line, file) && strcmp(line, "0000 0.5 text 1 2 3 4 1.5\n") == 0);
    for (int expected = 1, number; expected < 1000; expected++) {
        double last;
        assert(fscanf(file, "%d %*f %*s %*d %*d %*d %*d %lf%*c", &number, &last) == 2);
        assert(number == expected && last == 1.5);
    }
    assert(fread(block, 1, sizeof block, file) == 45000 && fclose(file) == 0);
}

int main(void) {
    system_calls();
    streams();
    return 3;
}
