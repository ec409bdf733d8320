/* Makes the first call of several hooked functions while `dlerror` has something to say. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

static void fail(void) {
    (void)dlopen("./absent.so", RTLD_NOW);
}

static void show(const char *error) {
    fprintf(stdout, "%s\n", error == NULL ? "no error" : error);
}

/* Runs before stagelog's library has started, if it is in a library of the program's. */
__attribute__((constructor)) static void at_load(void) {
    fail();
    show(dlerror());
}

#ifndef LIBRARY
int main(int argc, char **argv) {
    fail();
    fclose(fopen("/dev/null", "r"));
    putchar('>');
    show(dlerror());
    MPI_Init(&argc, &argv);
    int number = 1;
    fail();
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    show(dlerror());
    return MPI_Finalize();
}
#endif
