//! docs/runbook.md, carried out as it is written.

mod page;
mod the_commands_work_in_the_order_given;
