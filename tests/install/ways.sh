#!/bin/bash
# The ways to install. `run` starts this in a folder of registry/, given/ and conda/.
set -euo pipefail

readonly WORK=$PWD GIVEN=$PWD/given GIT_URL=file://$PWD/given/stagelog.git
readonly MPIEXEC=(mpiexec.openmpi --allow-run-as-root --oversubscribe --bind-to none
    --mca mpi_yield_when_idle 1 -n 4)
readonly DEMO=("${MPIEXEC[@]}" "$WORK/builds/debug/solver" --size 64 --steps 4 --slow-rank 2)
export HOME=$WORK/home MPICC=mpicc.openmpi
# Only packaging is in question, so builds are as quick as can be.
export CARGO_TARGET_DIR=$WORK/builds CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

new_home() {
    cd "$WORK"
    rm -rf "$HOME"
    mkdir -p "$HOME/.cargo"
    cd "$HOME"
    printf '[source]\ncrates-io.replace-with = "here"\nhere.directory = "%s"\n' "$WORK/registry" \
        >.cargo/config.toml
}

# prints TEXT COMMAND...: the command succeeds, and its output has a line that matches.
prints() {
    local output
    output=$(timeout 300 "${@:2}" 2>&1) || fail "${*:2}"$'\n'"$output"
    grep -qE "$1" <<<"$output" || fail "no '$1' from ${*:2}"$'\n'"$output"
}

# recorded STAGELOG PATH FIGURE SUM: the newest run's region has that sum over its ranks.
recorded() {
    local sum
    sum=$("$1" report --format json | jq --arg path "$2" --arg figure "$3" \
        'select(.finished) | .regions[] | select(.path | join("/") == $path) | .[$figure].sum')
    [[ $sum == "$4" ]] || fail "$2 has '$sum' $3, not $4"
}

# solver_with SOURCE: builds the demo's solver as a project of its own, and runs it.
solver_with() {
    cargo new --quiet --vcs none solver
    cp "$GIVEN"/solver/* solver/src
    cat >>solver/Cargo.toml <<END
stagelog = { $1 }
clap = { version = "4", features = ["derive"] }
mpi = { version = "0.8", default-features = false }
tracing = "0.1"
END
    cargo build --quiet --manifest-path solver/Cargo.toml
    prints '^transport +[0-9.]+ +4 ' "${DEMO[@]}"
}

# A library that cannot be preloaded only warns, so this looks for what its hooks alone can see.
profiles_with() {
    prints '^transport +[0-9.]+ +4 ' "$1" run -- "${DEMO[@]}"
    recorded "$1" flow calls 16
    prints MPI_Allreduce "$1" report --format csv
    prints 'function _stagelog|_stagelog\(\)' "$1" completions bash
}

# links_with STAGELOG PREFIX
links_with() {
    local flags
    # shellcheck disable=SC2162 # pkg-config escapes spaces.
    read -a flags < <(PKG_CONFIG_PATH=$2/lib/pkgconfig pkg-config --cflags --libs stagelog)
    "$MPICC" "$GIVEN/heat.c" "${flags[@]}" -lm -o heat
    prints 'peak 0.820842' "${MPIEXEC[@]}" ./heat
    recorded "$1" evolve/MPI_Sendrecv calls 1600
}

command_from() {
    cargo install --quiet --debug --locked "$@" stagelog-cli
    local stagelog=$HOME/.cargo/bin/stagelog
    profiles_with "$stagelog"
    "$stagelog" sdk sdk >/dev/null
    links_with "$stagelog" "$HOME/sdk"
}

unpack_into() {
    mkdir -p "$1"
    tar --extract --file "$GIVEN"/*.tar.gz --strip-components 1 --directory "$1"
}

has_all_that_it_refers_to() (
    cd "$1/share/stagelog"
    ls ../{bash-completion,zsh,fish}/*/*stagelog* LICENSE-{MIT,APACHE} >/dev/null
    grep -q '^======== tokio v' THIRD-PARTY-LICENSES || fail "tokio's licence is missing"
    grep -oP -- '- \K\./[^:]+' docker-compose.yml | xargs ls >/dev/null
    grep -oP '\]\(\Kdocs/[^)#]+' README.md | xargs ls >/dev/null
)

# Makes this folder the root of a system with CentOS 7's glibc, gcc 4.8's libraries and an MPI.
make_old_root() {
    mkdir -p etc lib64 mpi proc sys dev tmp
    cp --archive "$1"/lib64/*.so* "$WORK"/conda/libgcc48/lib/lib{gcc_s,stdc++}.so* lib64
    cp --archive --parents /etc/hosts .
    (cd "$WORK/conda/mpich3" && cp --archive --parents bin/{mpiexec*,hydra*} lib/libmpi.so* "$HOME/mpi")
    prints 'release version 2\.17' chroot . /lib64/libc.so.6
}

library_from_packages() { solver_with 'version = "*"'; }
library_from_git() { solver_with "git = \"$GIT_URL\""; }
command_from_packages() { command_from; }
command_from_git() { command_from --git "$GIT_URL"; }

tarball() {
    local prefix="$HOME/some where"
    unpack_into "$prefix"
    PATH=${PATH#*:}
    has_all_that_it_refers_to "$prefix"
    profiles_with "$prefix/bin/stagelog"
    links_with "$prefix/bin/stagelog" "$prefix"
}

tarball_on_an_old_system() {
    local sysroot=$WORK/conda/dist/x86_64-conda-linux-gnu/sysroot mpi=$WORK/conda/mpich3
    local gnu=$WORK/conda/gcc7/bin/x86_64-conda_cos6-linux-gnu stagelog=opt/bin/stagelog
    local strict=("--sysroot=$sysroot" -pedantic -Wall -Werror -Iopt/include)
    local linked=(-Lopt/lib "-Wl,-rpath,/opt/lib" -lstagelog "-Wl,-rpath-link,$sysroot/lib64")
    local with_mpi=("-I$mpi/include" "-L$mpi/lib" "-Wl,-rpath,/mpi/lib" -lmpi -lm)
    # shellcheck disable=SC2016 # The inner shell expands them.
    local old=(env HOME=/ unshare --mount sh -ec
        'for it in proc sys dev; do mount --rbind /$it $it; done; exec chroot . "$@"' sh)
    local mpiexec=(/mpi/bin/mpiexec -n 4)
    unpack_into opt
    make_old_root "$sysroot"
    "$gnu-gcc" "${strict[@]}" -std=c99 opt/share/stagelog/examples/c/heat.c -o heat \
        "${linked[@]}" "${with_mpi[@]}"
    "$gnu-g++" "${strict[@]}" -std=c++98 -x c++ "$GIVEN/misuse.c" -o misuse "${linked[@]}"
    "$gnu-gcc" "${strict[@]}" -std=c99 "$GIVEN/old_system.c" -fPIE -pie -pthread -o old_system
    "$gnu-gfortran.bin" "${strict[@]}" -std=f2003 -c opt/include/stagelog.f90

    prints 'peak 0.820842' "${old[@]}" "${mpiexec[@]}" /heat
    recorded $stagelog evolve/MPI_Sendrecv calls 1600
    prints 'peak 0.820842' "${old[@]}" $stagelog run -- "${mpiexec[@]}" /heat
    recorded $stagelog evolve/stencil flops 80000000
    prints '^evolve ' "${old[@]}" $stagelog report
    prints 'has no begin' "${old[@]}" /misuse
    recorded $stagelog work flops 12
    prints 'cancelled' "${old[@]}" $stagelog run -- /old_system
    recorded $stagelog write bytes 5
}

[[ ! -e Cargo.toml ]] || fail "the checkout is still within reach"
(($# > 0)) || set -- {library,command}_from_{packages,git} tarball tarball_on_an_old_system
for way; do
    new_home
    SECONDS=0
    ("$way")
    echo "$way: ok, in $SECONDS s"
done
echo "$# passed, 0 failed"
