/* An MPI of no known family as a library, or with -DPROGRAM a program that calls it. With -DHOST, a
 * program that loads, runs and unloads that one twice, at different addresses. */
int MPI_Init(int *argc, char ***argv);
int MPI_Barrier(long communicator);

#ifdef PROGRAM
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) || MPI_Barrier(41) != 42; }
#elif defined HOST
#include <dlfcn.h>
#include <stdio.h>
#include <sys/mman.h>

int main(int argc, char **argv) {
    for (int turn = 0; turn < 2; turn++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        printf("%d\n", ((int (*)(int, char **))dlsym(library, "plug_in"))(argc, argv));
        dlclose(library);
        for (int page = 0; page < 1000; page++) {
            (void)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        }
    }
    return 0;
}
#else
int MPI_Init(int *argc, char ***argv) { return !argc || !argv; }
int MPI_Barrier(long communicator) { return (int)communicator + 1; }
#endif
