/* A contender that begins and ends PETSc's events and stages. */
#include <petscsys.h>

#include "contender.h"

#define CHECKED(call) PetscCallAbort(PETSC_COMM_SELF, call)
#define BEGIN(event) CHECKED(PetscLogEventBegin(event, 0, 0, 0, 0))
#define END(event) CHECKED(PetscLogEventEnd(event, 0, 0, 0, 0))

static PetscLogEvent event, many[MANY];
static PetscLogStage step;
static PetscClassId class;

/* Only when they are wanted, since a stage's push and pop may visit every event. */
static void register_many(void) {
    for (int at = 0; at < MANY && many[MANY - 1] == 0; at++) {
        CHECKED(PetscLogEventRegister(name_of(at), class, &many[at]));
    }
}

static void work(long long calls, const char *rest) {
    REPEAT("1 Plain", 1, BEGIN(event); END(event))
    REPEAT("1 Flops", 1, BEGIN(event); CHECKED(PetscLogFlops(call & 7)); END(event))
    REPEAT("1 Stage", 1, CHECKED(PetscLogStagePush(step)); CHECKED(PetscLogStagePop()))
    register_many();
    REPEAT("1 Many", 1, BEGIN(many[call % MANY]); END(many[call % MANY]))
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    PetscLogStage stage;

    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(PetscClassIdRegister("bench", &class));
    PetscCall(PetscLogStageRegister("stage", &stage));
    PetscCall(PetscLogStageRegister("step", &step));
    PetscCall(PetscLogEventRegister("event", class, &event));
    PetscCall(PetscLogStagePush(stage));
    take_orders(work);
    PetscCall(PetscLogStagePop());
    PetscCall(PetscFinalize());
    return EXIT_SUCCESS;
}
