//! Tests that drive the built `omp`, each in a scratch home with an emptied environment.

mod accounts;
mod acp;
mod agent;
mod approvals;
#[cfg(unix)]
mod background;
mod catalogue;
mod compaction;
// Elsewhere the desktop needs no DISPLAY, so these would click on the developer's own.
#[cfg(target_os = "linux")]
mod computer;
mod config;
mod contracts;
#[cfg(unix)]
mod debug;
mod dialects;
#[cfg(unix)]
mod doctor;
mod editor;
mod export;
#[cfg(unix)]
mod external_programs;
mod flags;
mod formats;
mod gc;
mod goal;
#[cfg(unix)]
mod guards;
#[cfg(target_os = "linux")]
mod hardening;
mod knowledge;
mod layers;
#[cfg(unix)]
mod letter_case;
mod log;
mod login;
mod loops;
mod lsp;
#[cfg(unix)]
mod mcp;
mod memory;
mod models;
mod network;
#[cfg(unix)]
mod overview;
mod panels;
mod plan;
#[cfg(unix)]
mod plugins;
mod print;
#[cfg(unix)]
mod proof;
mod providers;
#[cfg(unix)]
mod rc_file;
#[cfg(target_os = "linux")]
mod real;
mod receipts;
mod refusals;
mod rpc;
mod screens;
#[cfg(unix)]
mod scripts;
mod searching;
mod secrets;
mod session_commands;
mod sessions;
#[cfg(unix)]
mod shell;
mod steering;
mod stream_rules;
#[cfg(unix)]
mod streams;
// Only Linux runs every test, and so uses every helper.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod support;
mod syntax;
mod team;
// These read the bytes that omp writes, which a console of Windows rewrites.
#[cfg(unix)]
mod themes;
mod tui;
mod undo;
mod web_search;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
mod words;
#[cfg(unix)]
mod worktree_command;
mod writes;
