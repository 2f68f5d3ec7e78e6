//! `accept`: holding a task's work against its order.

pub(crate) mod landing;
pub(crate) mod record;
pub(crate) mod request;
