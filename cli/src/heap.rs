//! The process's allocator.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps huge pages from the start of the heap, which is all that a small update touches.
///
/// It touches that sparsely, so whole huge pages cost it 20 MB more, and on a virtual machine a sixth more time. The
/// rest of the heap has them still, for large hash tables.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
pub fn start_with_small_pages() {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    const START_BYTES: usize = 128 << 20;
    let early = Box::new(0_u8);
    let start = (&raw const *early).addr().next_multiple_of(HUGE_PAGE_BYTES);
    let advice = rustix::mm::Advice::LinuxNoHugepage;
    // SAFETY: this advice changes neither the content nor the mapping of any address, and fails where none is mapped.
    _ = unsafe { rustix::mm::madvise(std::ptr::without_provenance_mut(start), START_BYTES, advice) };
}

#[cfg(not(target_os = "linux"))]
pub fn start_with_small_pages() {}
