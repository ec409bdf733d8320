/* Makes the logs named solve.* with PETSc 3.18: two stages, and an event in which rank 1 is slow.
 *
 *   mpicc solve.c $(pkg-config --cflags --libs PETSc) -o solve
 *   mpirun -n 2 ./solve -log_view :/dev/null          # solve.txt, .csv and .py, of one run
 *   mpirun -n 2 ./solve -nested                       # solve.xml and .flamegraph, of another
 */
#include <petscksp.h>

static void view(const char *file, PetscViewerFormat format) {
    PetscViewer viewer;
    PetscViewerASCIIOpen(PETSC_COMM_WORLD, file, &viewer);
    PetscViewerPushFormat(viewer, format);
    PetscLogView(viewer);
    PetscViewerPopFormat(viewer);
    PetscViewerDestroy(&viewer);
}

static Mat laplacian(PetscInt size) {
    Mat matrix;
    PetscInt first, end;
    MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, size, size, 3, NULL, 1, NULL, &matrix);
    MatGetOwnershipRange(matrix, &first, &end);
    for (PetscInt row = first; row < end; row++) {
        MatSetValue(matrix, row, row, 2.5, INSERT_VALUES);
        if (row > 0) MatSetValue(matrix, row, row - 1, -1, INSERT_VALUES);
        if (row < size - 1) MatSetValue(matrix, row, row + 1, -1, INSERT_VALUES);
    }
    MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY);
    MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY);
    return matrix;
}

int main(int argc, char **argv) {
    PetscBool nested;
    PetscLogStage stage;
    PetscLogEvent uneven;
    PetscReal norm;
    Vec x, b;
    KSP ksp;
    PetscInitialize(&argc, &argv, NULL, NULL);
    PetscOptionsHasName(NULL, NULL, "-nested", &nested);
    if (nested) PetscLogNestedBegin();
    PetscLogStageRegister("Solve, twice", &stage);
    PetscLogEventRegister("Source term, part 2", 0, &uneven);

    Mat matrix = laplacian(20000);
    MatCreateVecs(matrix, &x, &b);
    KSPCreate(PETSC_COMM_WORLD, &ksp);
    KSPSetOperators(ksp, matrix, matrix);
    KSPSetType(ksp, KSPCG);
    PetscLogStagePush(stage);
    for (int step = 0; step < 2; step++) {
        PetscLogEventBegin(uneven, 0, 0, 0, 0);
        VecSet(b, 1);
        VecAXPY(b, 1, x);
        PetscSleep(PetscGlobalRank == 1 ? 0.9 : 0.1);
        PetscLogEventEnd(uneven, 0, 0, 0, 0);
        VecNorm(b, NORM_1, &norm);
        KSPSolve(ksp, b, x);
    }
    PetscLogStagePop();

    if (nested) {
        view("solve.xml", PETSC_VIEWER_ASCII_XML);
        view("solve.flamegraph", PETSC_VIEWER_ASCII_FLAMEGRAPH);
    } else {
        view("solve.txt", PETSC_VIEWER_DEFAULT);
        view("solve.csv", PETSC_VIEWER_ASCII_CSV);
        view("solve.py", PETSC_VIEWER_ASCII_INFO_DETAIL);
    }
    return PetscFinalize();
}
