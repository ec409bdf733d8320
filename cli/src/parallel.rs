//! Works on several ranks at once, and hands the results on in order.

use std::sync::mpsc::sync_channel;
use std::thread;

/// A login node's cores are shared, and one thread merges what these read.
const MAX_THREADS: usize = 8;
/// How many results a thread may be ahead, which bounds memory.
const LEAD: usize = 4;

/// Lets `take` go through each of `ranks` with what `work` makes of it.
pub fn in_order<T: Send, R>(
    ranks: &[u32],
    work: impl Fn(u32) -> T + Sync,
    take: impl FnOnce(&mut dyn Iterator<Item = (u32, T)>) -> R,
) -> R {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (threads, work) = (cores.min(MAX_THREADS).min(ranks.len()), &work);
    thread::scope(|scope| {
        let start = |first| {
            let (sender, receiver) = sync_channel(LEAD);
            let mut share = ranks.iter().skip(first).step_by(threads);
            scope.spawn(move || share.all(|&rank| sender.send((rank, work(rank))).is_ok()));
            receiver
        };
        let receivers: Vec<_> = (0..threads).map(start).collect();
        take(&mut receivers.iter().cycle().map_while(|receiver| receiver.recv().ok()))
    })
}
