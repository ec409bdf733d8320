/* With CALLER, a plug-in whose function of that name calls MPI. Without, a program that loads each
 * plug-in among its arguments in turn, calls it as often as its place says, and unloads it.
 * An argument `!COMMAND` is run by the shell. */
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

#ifdef CALLER
void CALLER(void) {
    assert(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
}

void plug_in(void) {
    CALLER();
}
#else
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    for (int place = 1; place < argc; place++) {
        if (argv[place][0] == '!') {
            assert(system(argv[place] + 1) == 0);
            continue;
        }
        void *library = dlopen(argv[place], RTLD_NOW);
        assert(library != NULL);
        void (*plug_in)(void) = (void (*)(void))dlsym(library, "plug_in");
        for (int call = 0; call < place; call++) {
            plug_in();
        }
        assert(dlclose(library) == 0);
    }
    return MPI_Finalize();
}
#endif
