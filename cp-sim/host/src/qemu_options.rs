//! QEMU's options for what CP's commands can change: storage, CPUs and disks.

use cp_control::{DiskDefinition, MachineDefinition};
use cp_core::PAGE_BYTES;
use cp_link::fd;

/// They come before the user's own arguments. A disk's handle is its place among the disks.
pub fn at_start(machine: &MachineDefinition) -> Vec<String> {
    let size = machine.layout().total() * PAGE_BYTES as u64;
    let file = format!("/proc/self/fd/{}", fd::STORAGE);
    // With room for one CPU only, TCG's compare-and-swap is not atomic against devices.
    let most_cpus = machine.max_cpus.max(machine.cpus).max(2);
    let mut options = vec![
        ("-smp", format!("{},maxcpus={most_cpus}", machine.cpus)),
        ("-m", format!("{size}B")),
        (
            "-object",
            format!("memory-backend-file,id=ram,mem-path={file},share=on,size={size}"),
        ),
    ];
    for (handle, disk) in machine.disks.iter().enumerate() {
        options.extend([
            ("-drive", drive(handle, disk)),
            ("-device", device(handle, disk)),
        ]);
    }
    let words = |(option, value): (&str, String)| [option.to_owned(), value];
    options.into_iter().flat_map(words).collect()
}

pub fn add_disk(handle: usize, disk: &DiskDefinition) -> [String; 2] {
    [
        format!("drive_add 0 {}", drive(handle, disk)),
        format!("device_add {}", device(handle, disk)),
    ]
}

pub fn remove_disk(handle: usize) -> String {
    format!("device_del disk{handle}")
}

pub fn add_cpu(machine: &MachineDefinition, address: u32) -> String {
    let model = if machine.kvm { "host" } else { "qemu" };
    format!("device_add {model}-s390x-cpu,core-id={address}")
}

fn drive(handle: usize, disk: &DiskDefinition) -> String {
    let (size, read_only) = (disk.size_bytes, if disk.writable { "off" } else { "on" });
    format!("if=none,id=d{handle},driver=minidisk,vdev={handle},size={size},read-only={read_only}")
}

/// A stated geometry keeps QEMU from reading the disk to guess one. Without an ioeventfd the CPU
/// that notifies the device does its work, which saves waking QEMU's main loop.
fn device(handle: usize, disk: &DiskDefinition) -> String {
    let number = disk.device;
    format!(
        "virtio-blk-ccw,id=disk{handle},drive=d{handle},devno=fe.0.{number:04x},\
         serial={number:04x},cyls=1024,heads=16,secs=63,discard=off,write-zeroes=off,\
         werror=report,rerror=report,num-queues=1,ioeventfd=off"
    )
}
