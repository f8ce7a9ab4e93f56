//! Which CPUs the shards run on.

use std::{io, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::StartError;
use crate::config::Config;

/// Takes the CPUs in order, and goes round again if there are too few.
pub fn choose_cpus(config: &Config) -> Result<Vec<usize>, StartError> {
    // Chosen CPUs may lie outside this thread's set, as isolated ones do. Only trying tells.
    let (cpus, usable) = match &config.cpus {
        Some(cpus) => (cpus.clone(), cpus.len()),
        None => {
            let allowed = sched_getaffinity(None).map_err(io::Error::from)?;
            let allowed = (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
            // The count also heeds a container's CPU quota.
            (allowed.collect(), thread::available_parallelism()?.get())
        }
    };
    for &cpu in config.cpus.iter().flatten() {
        if !can_run_on(cpu)? {
            return Err(StartError::Cpu(cpu));
        }
    }
    let shards = config.shards.unwrap_or(usable.min(Config::SHARDS_MAX));
    if shards > usable {
        tracing::warn!("{shards} shards will share {usable} CPUs, which costs latency");
    }
    let topics = config.topics.entries.iter();
    let topics = topics.map(|(pattern, policy)| (pattern, &policy.handling));
    let queues = config.queues.entries.iter();
    let queues = queues.map(|(pattern, policy)| (pattern, &policy.handling));
    for (pattern, handling) in topics.chain(queues) {
        if let Some(shard) = handling.shard.filter(|&shard| shard >= shards) {
            return Err(StartError::Pinned {
                pattern: pattern.to_string(),
                shard,
                shards,
            });
        }
    }
    Ok(cpus.into_iter().cycle().take(shards).collect())
}

fn can_run_on(cpu: usize) -> io::Result<bool> {
    let try_it = move || cpu < CpuSet::MAX_CPU && pin(cpu).is_ok();
    let thread = thread::Builder::new().spawn(try_it)?;
    Ok(thread.join().unwrap_or(false))
}

pub fn pin(cpu: usize) -> io::Result<()> {
    let mut cpus = CpuSet::new();
    cpus.set(cpu);
    Ok(sched_setaffinity(None, &cpus)?)
}
