//! The process's allocator, and where it gets huge pages.
//!
//! They speed up large hash tables. But a virtual machine can take 10 ms to zero one, and a small update touches its heap so
//! sparsely that it would wait for many.

pub use pages::{allow_huge_pages, start_with_small_pages};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
mod pages {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use rustix::mm::{Advice, madvise};
    use rustix::thread::{disable_transparent_huge_pages, transparent_huge_pages_are_disabled};

    /// The allocator sets itself up, and Rust allocates, before `main`.
    #[used]
    // SAFETY: the loader calls what this section holds, and the function needs neither Rust's runtime nor the heap.
    #[unsafe(link_section = ".init_array.00000")]
    static BEFORE_ALL: extern "C" fn() = put_off_huge_pages;

    static ARE_PUT_OFF: AtomicBool = AtomicBool::new(false);

    extern "C" fn put_off_huge_pages() {
        let were_allowed = transparent_huge_pages_are_disabled() == Ok(false);
        ARE_PUT_OFF.store(were_allowed && disable_transparent_huge_pages(true).is_ok(), Relaxed);
    }

    /// Call it before any other process is started, which would inherit the ban.
    pub fn allow_huge_pages() {
        if ARE_PUT_OFF.load(Relaxed) {
            _ = disable_transparent_huge_pages(false);
        }
    }

    /// Keeps huge pages from the start of the heap, which is all that a small update touches.
    pub fn start_with_small_pages() {
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        const START_BYTES: usize = 128 << 20;
        let early = Box::new(0_u8);
        let start = (&raw const *early).addr().next_multiple_of(HUGE_PAGE_BYTES);
        // SAFETY: this advice changes neither the content nor the mapping of any address, and fails where none is mapped.
        _ = unsafe { madvise(std::ptr::without_provenance_mut(start), START_BYTES, Advice::LinuxNoHugepage) };
    }
}

#[cfg(not(target_os = "linux"))]
mod pages {
    pub fn allow_huge_pages() {}

    pub fn start_with_small_pages() {}
}
