//! How much the page shows of one call.

#[derive(Clone, Copy)]
pub(crate) struct Room {
    /// The bytes of each text and of the patch.
    pub(crate) text: usize,
    /// How many tool calls, and how many changed files.
    pub(crate) items: usize,
}

impl Room {
    /// Each further hundred calls make the room smaller, so that a browser can still open the page.
    pub(crate) fn among(calls: usize) -> Self {
        let shares = calls.div_ceil(100).clamp(1, 32);
        Self { text: (64 / shares) << 10, items: 200 / shares }
    }
}
