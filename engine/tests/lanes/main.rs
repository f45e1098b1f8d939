//! The engine's promises, seen through its public API with toy operators on a paused clock.

mod back_pressure;
mod bench;
mod failures;
mod ownership;
mod receipts;
mod threads;
mod toys;
