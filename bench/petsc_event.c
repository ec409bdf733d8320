/* A contender that begins and ends one PETSc event. src/calls/contender.rs has the protocol. */
#include <petscsys.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long long cpu_nanos(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    PetscClassId class;
    PetscLogStage stage;
    PetscLogEvent event;
    char order[128];

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscClassIdRegister("bench", &class));
    PetscCall(PetscLogStageRegister("stage", &stage));
    PetscCall(PetscLogEventRegister("event", class, &event));
    PetscCall(PetscLogStagePush(stage));
    while (fgets(order, sizeof order, stdin)) {
        long long calls = strtoll(order, NULL, 10);
        long long before = cpu_nanos();
        for (long long call = 0; call < calls; call++) {
            PetscCall(PetscLogEventBegin(event, 0, 0, 0, 0));
            PetscCall(PetscLogEventEnd(event, 0, 0, 0, 0));
        }
        if (printf("%lld\n", cpu_nanos() - before) < 0 || fflush(stdout) != 0) {
            return EXIT_FAILURE;
        }
    }
    PetscCall(PetscLogStagePop());
    PetscCall(PetscFinalize());
    return EXIT_SUCCESS;
}
