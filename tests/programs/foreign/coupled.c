/* Two stages marked for PETSc alone, each with a nonlinear solve, and a log that starts late. */
#include <petscsnes.h>

static PetscErrorCode square_less_two(SNES snes, Vec x, Vec f, void *context) {
    (void)snes, (void)context;
    PetscCall(VecPointwiseMult(f, x, x));
    return VecShift(f, -2);
}

static PetscErrorCode solve_in(const char *name, int solves) {
    PetscLogStage stage;
    SNES snes;
    Vec x;
    PetscCall(PetscLogStageRegister(name, &stage));
    PetscCall(PetscLogStagePush(stage));
    PetscCall(VecCreateMPI(PETSC_COMM_WORLD, 1000, PETSC_DETERMINE, &x));
    PetscCall(SNESCreate(PETSC_COMM_WORLD, &snes));
    PetscCall(SNESSetType(snes, SNESQN));
    PetscCall(SNESSetFunction(snes, NULL, square_less_two, NULL));
    PetscCall(SNESSetFromOptions(snes));
    for (int solve = 0; solve < solves; solve++) {
        PetscCall(VecSet(x, 1));
        PetscCall(SNESSolve(snes, NULL, x));
    }
    PetscCall(SNESDestroy(&snes));
    PetscCall(VecDestroy(&x));
    return PetscLogStagePop();
}

int main(int argc, char **argv) {
    PetscBool is_logging;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(solve_in("flow", 3));
    PetscCall(PetscLogIsActive(&is_logging));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "logging: %d\n", (int)is_logging));
    PetscCall(PetscLogDefaultBegin());
    PetscCall(solve_in("transport", 2));
    return PetscFinalize();
}
