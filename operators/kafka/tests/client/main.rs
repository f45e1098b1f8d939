//! What the end-to-end tests would not show about the client.

mod admin;
mod calls;
mod connections;
mod membership;
mod records;
mod support;
