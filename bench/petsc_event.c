/* A contender that begins and ends one PETSc event. */
#include <petscsys.h>

#include "contender.h"

static PetscLogEvent event;

static void work(long long calls, const char *rest) {
    (void)rest;
    for (long long call = 0; call < calls; call++) {
        PetscCallAbort(PETSC_COMM_SELF, PetscLogEventBegin(event, 0, 0, 0, 0));
        PetscCallAbort(PETSC_COMM_SELF, PetscLogEventEnd(event, 0, 0, 0, 0));
    }
}

int main(int argc, char **argv) {
    PetscClassId class;
    PetscLogStage stage;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscClassIdRegister("bench", &class));
    PetscCall(PetscLogStageRegister("stage", &stage));
    PetscCall(PetscLogEventRegister("event", class, &event));
    PetscCall(PetscLogStagePush(stage));
    take_orders(work);
    PetscCall(PetscLogStagePop());
    PetscCall(PetscFinalize());
    return EXIT_SUCCESS;
}
