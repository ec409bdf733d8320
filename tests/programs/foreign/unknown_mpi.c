/* An MPI of no known family as a library, or with -DPROGRAM a program that calls it. */
int MPI_Init(int *argc, char ***argv);
int MPI_Barrier(long communicator);

#ifdef PROGRAM
int main(int argc, char **argv) { return MPI_Init(&argc, &argv) || MPI_Barrier(41) != 42; }
#else
int MPI_Init(int *argc, char ***argv) { return !argc || !argv; }
int MPI_Barrier(long communicator) { return (int)communicator + 1; }
#endif
