//! `accept`: holding a task's work against its order.

pub(crate) mod record;
