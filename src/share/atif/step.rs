//! One step of an agent: what its model said at once, the tools that it called, and their results.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::share::shown::present;

/// Numbers the steps of one trajectory as they are written, one a line.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) count: usize,
}

impl Steps {
    pub(crate) fn write(&mut self, out: &mut dyn Write, step: Value) -> io::Result<()> {
        self.count += 1;
        let comma = if self.count == 1 { "" } else { "," };
        write!(out, "{comma}\n{{\"step_id\":{}", self.count)?;
        super::write_members(out, step)?;
        out.write_all(b"}")
    }
}

/// An agent's step that may still grow.
#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) time: String,
    pub(crate) message: String,
    pub(crate) reasoning: String,
    pub(crate) tool_calls: Vec<Value>,
    pub(crate) results: Vec<Value>,
    /// The `seq` of the latest result. What the model says after it belongs to the next step.
    pub(crate) answered_at: Option<u64>,
    /// Roughly how much memory it holds.
    pub(crate) bytes: usize,
}

impl Draft {
    pub(crate) fn into_step(self) -> Value {
        present(json!({
            "timestamp": self.time,
            "source": "agent",
            "message": self.message,
            "reasoning_content": (!self.reasoning.is_empty()).then_some(self.reasoning),
            "tool_calls": self.tool_calls,
            "observation": (!self.results.is_empty()).then(|| json!({ "results": self.results })),
        }))
    }
}
