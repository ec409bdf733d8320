//! The MPI functions that are hooked: those of MPI 3.1 that move data or may wait.
//!
//! Programs probe for newer functions as weak symbols, so one that an MPI may lack is exported only
//! if it can be emulated. That is so for the `_c` forms marked `+ c`.

use stagelog::snapshot::Kind::{Event, Io, WaitPeer};

use super::shapes::*;
use super::{Function, Hook, aborting, freeing, from_fortran, polled, starting, timed};
use crate::entry::common;
use crate::real::{Real, symbol};

/// Exports one symbol, whose name is made of the pieces.
macro_rules! export {
    ($handler:ident, $function:ident, $narrow:expr, $($piece:expr),+) => {
        const _: () = {
            static HOOK: Hook = Hook {
                handler: $handler,
                function: &$function,
                real: Real::new(symbol!($($piece),+)),
                narrow: $narrow,
            };
            entry!(concat!($($piece),+), HOOK, common);
        };
    };
}

/// Exports every binding of each function. Those of Fortran only note their callers.
macro_rules! hooks {
    ($handler:ident, $kind:expr; $($shape:expr => $($name:ident $(+ $large:ident)?),+;)+) => {
        $($(hooks!(@one $handler, $kind, $shape, $name, stringify!($name) $(, $large)?);)+)+
    };
    (@one $handler:ident, $kind:expr, $shape:expr, $name:ident, $text:expr $(, $large:ident)?) => {
        const _: () = {
            static FUNCTION: Function = Function::new(concat!("MPI_", $text), $kind, $shape);
            export!($handler, FUNCTION, None, "MPI_", $text);
            export!($handler, FUNCTION, None, "PMPI_", $text);
            $(
                hooks!(@large $handler, FUNCTION, "MPI_", $text, $large);
                hooks!(@large $handler, FUNCTION, "PMPI_", $text, $large);
            )?
            pastey::paste! {
                export!(from_fortran, FUNCTION, None, "mpi_", stringify!([<$name:lower>]), "_");
                export!(from_fortran, FUNCTION, None, "mpi_", stringify!([<$name:lower>]), "_f08_");
                export!(from_fortran, FUNCTION, None, "mpi_", stringify!([<$name:lower>]), "_f08ts_");
            }
        };
    };
    (@large $handler:ident, $function:ident, $prefix:literal, $text:expr, c) => {
        export!($handler, $function, Some(Real::new(symbol!($prefix, $text))), $prefix, $text, "_c");
    };
}

hooks! { starting, WaitPeer; PLAIN => Init, Init_thread; }
hooks! { aborting, Event; PLAIN => Abort; }
hooks! { freeing, Event; PLAIN => Request_free; }

// Computation lies between polls, so they are no waits.
hooks! { polled, Event;
    PLAIN => Test, Testall, Testany, Testsome, Iprobe, Improbe, Request_get_status, Win_test;
}

hooks! { timed, WaitPeer;
    WHOLE_WORLD => Finalize;

    SEND => Send + c, Ssend + c, Bsend + c, Rsend + c, Isend + c, Issend + c, Ibsend + c, Irsend + c;
    RECEIVE => Recv + c;
    POST => Irecv + c;
    RECEIVE_MATCHED => Mrecv + c;
    POST_MATCHED => Imrecv + c;
    EXCHANGE => Sendrecv + c;
    REPLACE => Sendrecv_replace + c;
    PLAIN => Wait, Waitall, Waitany, Waitsome, Probe, Mprobe, Buffer_detach;

    SEND_LATER => Send_init + c, Ssend_init + c, Bsend_init + c, Rsend_init + c;
    POST_LATER => Recv_init + c;
    START => Start;
    START_ALL => Startall;

    BARRIER => Barrier;
    BROADCAST => Bcast + c, Ibcast + c;
    REDUCE => Reduce + c, Ireduce + c;
    SCAN => Scan + c, Exscan + c, Iscan + c, Iexscan + c, Iallreduce + c;
    ALL_REDUCE => Allreduce + c;
    REDUCE_SCATTER_BLOCK => Reduce_scatter_block + c;
    REDUCE_SCATTER => Reduce_scatter + c;
    GATHER => Gather + c, Igather + c;
    GATHER_V => Gatherv + c, Igatherv;
    SCATTER => Scatter + c, Iscatter + c;
    SCATTER_V => Scatterv + c, Iscatterv;
    ALL_GATHER => Allgather + c;
    ALL_GATHER_V => Allgatherv + c;
    ALL_TO_ALL => Alltoall + c;
    ALL_TO_ALL_V => Alltoallv + c, Ialltoallv;
    ALL_TO_ALL_W => Alltoallw + c, Ialltoallw;
    PLAIN => Ibarrier;
    REDUCE_SCATTER_BLOCK.non_blocking() => Ireduce_scatter_block + c;
    REDUCE_SCATTER.non_blocking() => Ireduce_scatter;
    ALL_GATHER.non_blocking() => Iallgather + c;
    ALL_GATHER_V.non_blocking() => Iallgatherv;
    ALL_TO_ALL.non_blocking() => Ialltoall + c;

    NEIGHBOURS => Neighbor_allgather + c, Neighbor_alltoall + c;
    NEIGHBOURS => Ineighbor_allgather + c, Ineighbor_alltoall + c;
    NEIGHBOURS_GATHER_V => Neighbor_allgatherv, Ineighbor_allgatherv;
    NEIGHBOURS_V => Neighbor_alltoallv, Ineighbor_alltoallv;
    NEIGHBOURS_W => Neighbor_alltoallw, Ineighbor_alltoallw;

    PUT => Put + c, Get + c, Accumulate + c, Rput + c, Rget + c, Raccumulate + c;
    GET_ACCUMULATE => Get_accumulate + c, Rget_accumulate + c;
    FETCH => Fetch_and_op;
    SWAP => Compare_and_swap;
    PLAIN => Win_create + c, Win_allocate + c, Win_allocate_shared + c, Win_create_dynamic, Win_free;
    PLAIN => Win_fence, Win_post, Win_start, Win_complete, Win_wait;
    PLAIN => Win_lock, Win_unlock, Win_lock_all, Win_unlock_all;
    PLAIN => Win_flush, Win_flush_all, Win_flush_local, Win_flush_local_all;

    PLAIN => Comm_dup, Comm_dup_with_info, Comm_create, Comm_create_group, Comm_split;
    PLAIN => Comm_split_type, Intercomm_create, Intercomm_merge, Cart_create, Cart_sub;
    PLAIN => Graph_create, Dist_graph_create, Dist_graph_create_adjacent;
    PLAIN => Comm_spawn, Comm_spawn_multiple, Comm_accept, Comm_connect, Comm_disconnect;
}

hooks! { timed, Io;
    PLAIN => File_open, File_close, File_delete, File_sync, File_set_view, File_set_size;
    PLAIN => File_preallocate, File_seek_shared;
    FILE_READ => File_read + c, File_read_all + c, File_read_shared + c, File_read_ordered + c;
    FILE_READ_AT => File_read_at + c, File_read_at_all + c;
    FILE => File_write + c, File_write_all + c, File_write_shared + c, File_write_ordered + c;
    FILE_AT => File_write_at + c, File_write_at_all + c;
    FILE => File_iread + c, File_iread_all + c, File_iread_shared + c;
    FILE => File_iwrite + c, File_iwrite_all + c, File_iwrite_shared + c;
    FILE_AT => File_iread_at + c, File_iread_at_all + c, File_iwrite_at + c, File_iwrite_at_all + c;
    FILE => File_read_all_begin + c, File_read_ordered_begin + c;
    FILE => File_write_all_begin + c, File_write_ordered_begin + c;
    FILE_AT => File_read_at_all_begin + c, File_write_at_all_begin + c;
    PLAIN => File_read_all_end, File_read_ordered_end, File_read_at_all_end;
    PLAIN => File_write_all_end, File_write_ordered_end, File_write_at_all_end;
}
