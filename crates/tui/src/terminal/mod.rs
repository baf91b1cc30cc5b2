//! The terminal as a device: its modes, its keys, and the bytes that draw on it.

pub mod desktop;
pub mod input;
pub mod mailbox;
pub mod modes;
pub mod palette;
pub mod screen;
