//! Every setting. Names, defaults and groups are omp's wherever omp has the setting.
//!
//! A `label` is what `/settings` calls the setting, followed by its words for any values that do not explain themselves.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::schema::Kind::{Amount, Bool, Choice, Fields, Int, List, Number, Pattern, Record, Text};
use super::schema::ProjectRule::{Guard, NeedsTrust};
use super::schema::Stricter::{Earlier, Later, Longer, Lower, Off, On, Rules, Shorter};
use super::schema::{Declaration, Key, Kind, ProjectRule, settings};
use crate::conversation::thinking::ThinkingLevel;

const MAX: i64 = i32::MAX as i64;
const APPROVAL_MODES: &[&str] = &["always-ask", "write", "yolo"];
const SANDBOX_MODES: &[&str] = &["off", "workspace", "read-only"];
const CACHES: &str = r#"["~/.cargo/registry", "~/.cargo/git", "~/.npm", "~/.bun/install/cache", "~/.cache/pnpm",
    "~/.local/share/pnpm/store", "~/.cache/yarn", "~/.cache/pip", "~/.cache/uv", "~/.cache/go-build", "~/go/pkg/mod",
    "~/.gradle/caches", "~/.m2/repository", "~/.cache/ccache", "~/Library/Caches", "~/Library/pnpm/store"]"#;
const POLICY: Kind = Choice(&["allow", "prompt", "deny"]);
const INTERCEPTOR_RULE: Kind = Fields(&[("pattern", Pattern), ("flags?", Text), ("tool", Text), ("message?", Text)]);
const QUEUE_MODE: Kind = Choice(&["all", "one-at-a-time"]);
const EDIT_MODE_KIND: Kind = Choice(&["hashline", "replace", "apply_patch"]);
const METHOD: Kind = Choice(&["remote", "snapcompact", "handoff", "shake", "soft"]);

settings! {
    "appearance" {
        /// Hide the history before a compaction when a transcript is printed afresh.
        #[label("Hide compacted history")]
        COLLAPSE_COMPACTED: bool = "display.collapseCompacted", Bool, "true";
        /// The theme on a dark terminal, and on one that does not say what it is.
        #[label("Theme on a dark terminal")]
        THEME_DARK: String = "theme.dark", Text, r#""dark""#;
        /// The theme on a light terminal.
        #[label("Theme on a light terminal")]
        THEME_LIGHT: String = "theme.light", Text, r#""light""#;
        /// The marks that the interface draws. Unset: the theme's choice, or unicode.
        #[label("Symbols", "null" = "as the theme says", "unicode" = "Unicode", "nerd" = "Nerd Font",
            "ascii" = "ASCII")]
        SYMBOL_PRESET: Option<SymbolPreset> = "symbolPreset", Choice(&["unicode", "nerd", "ascii"]), "null";
        /// Show added lines in blue instead of green.
        #[label("Colour-blind diffs")]
        COLOR_BLIND_MODE: bool = "colorBlindMode", Bool, "false";
        /// Draw images in terminals that can.
        #[label("Show images")]
        SHOW_IMAGES: bool = "terminal.showImages", Bool, "true";
        /// Make web addresses clickable; auto does so in terminals known to support it.
        #[label("Clickable links", "off" = "never", "auto" = "where supported")]
        HYPERLINKS: String = "tui.hyperlinks", Choice(&["off", "auto", "always"]), r#""auto""#;
        /// Put the session's name, and whether it works or waits, in the terminal's title.
        #[label("Session in the window's title")]
        TITLE_STATE: bool = "tui.titleState", Bool, "true";
        /// Notify you when a run ends while you are away.
        #[label("Notify when a run ends")]
        COMPLETION_NOTIFY: String = "completion.notify", Choice(&["on", "off"]), r#""on""#;
        /// Notify you when a question waits while you are away.
        #[label("Notify when a question waits")]
        ASK_NOTIFY: String = "ask.notify", Choice(&["on", "off"]), r#""on""#;
    }
    "context" {
        /// Maintain the context automatically as it fills.
        #[label("Compact automatically")]
        COMPACTION_ENABLED: bool = "compaction.enabled", Bool, "true";
        /// The methods to try, in order.
        #[label("Compaction methods")]
        COMPACTION_METHOD_ORDER: Vec<String> = "compaction.methodOrder", List(&METHOD),
            r#"["remote","snapcompact","handoff","shake","soft"]"#;
        /// The older form of the order: this method goes first. `context-full` is soft, and `off` ends maintenance.
        #[label("First method (older form)")]
        COMPACTION_STRATEGY: Option<String> = "compaction.strategy",
            Choice(&["remote", "snapcompact", "handoff", "shake", "soft", "context-full", "off"]), "null";
        /// Start maintenance at this many tokens; -1 leaves it to the percentage.
        #[label("Compact at (tokens)", "-1" = "automatic")]
        COMPACTION_THRESHOLD_TOKENS: i64 = "compaction.thresholdTokens", Int(-1, MAX), "-1";
        /// Start maintenance at this share of the window; -1 leaves it to the reserve.
        #[label("Compact at (% of the window)", "-1" = "automatic")]
        COMPACTION_THRESHOLD_PERCENT: i64 = "compaction.thresholdPercent", Int(-1, 100), "-1";
        /// Tokens to keep free. Unset: 16,384 or 15% of the window, whichever is more.
        #[label("Keep free (tokens)", "null" = "automatic")]
        COMPACTION_RESERVE_TOKENS: Option<u64> = "compaction.reserveTokens", Int(0, MAX), "null";
        /// Tokens of recent conversation that stay word for word.
        #[label("Keep recent talk (tokens)")]
        COMPACTION_KEEP_RECENT_TOKENS: u64 = "compaction.keepRecentTokens", Int(0, MAX), "20000";
        /// Tokens of your own messages that cross a compaction word for word; less in a small window.
        #[label("Keep your own words (tokens)")]
        COMPACTION_USER_WORDS_TOKENS: u64 = "compaction.userWordsTokens", Int(256, MAX), "16000";
        /// Allow maintenance between the requests of one run.
        #[label("Compact during a run")]
        COMPACTION_MID_TURN: bool = "compaction.midTurnEnabled", Bool, "true";
        /// Prepare a summary in the background shortly before the threshold.
        #[label("Prepare summaries early")]
        COMPACTION_ASYNC: bool = "compaction.asyncEnabled", Bool, "true";
        /// Go on with unfinished work after automatic maintenance.
        #[label("Go on after compacting")]
        COMPACTION_AUTO_CONTINUE: bool = "compaction.autoContinue", Bool, "true";
        /// Maintain the context while the session is idle.
        #[label("Compact while idle")]
        COMPACTION_IDLE: bool = "compaction.idleEnabled", Bool, "false";
        /// The smallest context that idle maintenance touches.
        #[label("Idle compaction from (tokens)")]
        COMPACTION_IDLE_THRESHOLD_TOKENS: u64 = "compaction.idleThresholdTokens", Int(0, MAX), "200000";
        /// Seconds without activity before idle maintenance.
        #[label("Idle compaction after (seconds)")]
        COMPACTION_IDLE_TIMEOUT_SECONDS: u64 = "compaction.idleTimeoutSeconds", Int(1, MAX), "300";
        /// Also save each automatic handoff as a Markdown file.
        #[label("Save handoffs as files")]
        COMPACTION_HANDOFF_SAVE: bool = "compaction.handoffSaveToDisk", Bool, "false";
        /// Elide old output long before the window is full, whenever that lowers the bill.
        #[label("Drop old output early")]
        COMPACTION_ELIDE_EARLY: bool = "compaction.elideEarly", Bool, "true";
        /// Elide a file's older contents once it has been read again.
        #[label("Drop outdated reads")]
        COMPACTION_SUPERSEDE_READS: bool = "compaction.supersedeReads", Bool, "true";
        /// Elide results that said nothing, such as empty searches.
        #[label("Drop empty results")]
        COMPACTION_DROP_USELESS: bool = "compaction.dropUseless", Bool, "true";
        /// The URL of your own compaction service.
        #[label("Compaction service")]
        COMPACTION_REMOTE_ENDPOINT: Option<String> = "compaction.remoteEndpoint", Text, "null", NeedsTrust;
        /// Use the streaming form of OpenAI's compaction.
        #[label("Stream OpenAI's compaction")]
        COMPACTION_REMOTE_STREAMING: bool = "compaction.remoteStreamingV2Enabled", Bool, "true";
        /// Tokens of your own messages that the streaming form keeps.
        #[label("Words kept by streaming (tokens)")]
        COMPACTION_RETAINED_BUDGET: u64 = "compaction.v2RetainedMessageBudget", Int(0, MAX), "64000";
        /// Watch replies for the conditions of stream rules.
        #[label("Stream rules")]
        TTSR_ENABLED: bool = "ttsr.enabled", Bool, "true";
        /// Which matches stop a reply, unless the rule itself says.
        #[label("Stream rules stop a reply", "prose-only" = "in prose only", "tool-only" = "in tool calls only")]
        TTSR_INTERRUPT_MODE: InterruptMode = "ttsr.interruptMode",
            Choice(&["never", "prose-only", "tool-only", "always"]), r#""always""#;
        /// Whether a stream rule fires again while its note is in the context.
        #[label("Stream rules fire", "after-gap" = "again after a gap")]
        TTSR_REPEAT_MODE: RepeatMode = "ttsr.repeatMode", Choice(&["once", "after-gap"]), r#""once""#;
        /// Replies before a stream rule fires again, with after-gap.
        #[label("Stream rule gap (replies)")]
        TTSR_REPEAT_GAP: usize = "ttsr.repeatGap", Int(0, MAX), "10";
    }
    "knowledge" {
        /// Bytes of context files that reach the model; 0 switches them off.
        #[label("Context file budget (bytes)", "-1" = "off", "0" = "off")]
        INSTRUCTIONS_BUDGET: i64 = "instructions.maxBytes", Int(-1, MAX), "65536";
        /// The largest context file, rule, skill or command that is read, in bytes.
        #[label("Largest instruction file (bytes)")]
        INSTRUCTIONS_FILE_LIMIT: u64 = "instructions.maxSourceBytes", Int(1, 16 << 20), "1048576";
        /// Single things to switch off, such as `skill:pdf` or `context-file:user:CLAUDE.md`.
        #[label("Items switched off")]
        DISABLED_EXTENSIONS: Vec<String> = "disabledExtensions", List(&Text), "[]", NeedsTrust;
        /// Milliseconds that an extension has to load, and a hook or handler to answer. A late guard blocks its call.
        #[label("Extension time limit (ms)")]
        EXTENSION_TIMEOUT: u64 = "extensionHandlers.toolCallTimeoutMs", Int(1, MAX), "30000", NeedsTrust;
        /// Rules to switch off, by name.
        #[label("Rules switched off")]
        DISABLED_RULES: Vec<String> = "ttsr.disabledRules", List(&Text), "[]";
        /// Load skills.
        #[label("Skills")]
        SKILLS_ENABLED: bool = "skills.enabled", Bool, "true";
        /// Patterns of skill names to leave out.
        #[label("Skills to leave out")]
        IGNORED_SKILLS: Vec<String> = "skills.ignoredSkills", List(&Text), "[]";
        /// If any, only skills whose names match these patterns load.
        #[label("Only these skills", "[]" = "all")]
        INCLUDED_SKILLS: Vec<String> = "skills.includeSkills", List(&Text), "[]";
        /// More folders of skills, which come before all others.
        #[label("More skill folders")]
        SKILL_DIRECTORIES: Vec<String> = "skills.customDirectories", List(&Text), "[]", NeedsTrust;
        /// Load skills from `~/.omp/agent`.
        #[label("Your omp skills")]
        SKILLS_PI_USER: bool = "skills.enablePiUser", Bool, "true";
        /// Load skills from a project's `.omp`.
        #[label("The project's omp skills")]
        SKILLS_PI_PROJECT: bool = "skills.enablePiProject", Bool, "true";
        /// Load skills from your `.claude`.
        #[label("Your Claude skills")]
        SKILLS_CLAUDE_USER: bool = "skills.enableClaudeUser", Bool, "true", Guard(Off);
        /// Load skills from a project's `.claude`.
        #[label("The project's Claude skills")]
        SKILLS_CLAUDE_PROJECT: bool = "skills.enableClaudeProject", Bool, "true";
        /// Load skills from your `.agent` and `.agents`.
        #[label("Your .agents skills")]
        SKILLS_AGENTS_USER: bool = "skills.enableAgentsUser", Bool, "true", Guard(Off);
        /// Load skills from a project's `.agent` and `.agents`.
        #[label("The project's .agents skills")]
        SKILLS_AGENTS_PROJECT: bool = "skills.enableAgentsProject", Bool, "true";
        /// Load skills from your `.codex`.
        #[label("Your Codex skills")]
        SKILLS_CODEX_USER: bool = "skills.enableCodexUser", Bool, "true", Guard(Off);
        /// Offer each skill as a `/skill:name` command.
        #[label("Skills as commands")]
        SKILL_COMMANDS: bool = "skills.enableSkillCommands", Bool, "true";
        /// List the skills in the system prompt.
        #[label("Tell the model of skills")]
        SKILLS_LISTED: bool = "skillful", Bool, "true";
        /// Load commands from your `.claude`.
        #[label("Your Claude commands")]
        COMMANDS_CLAUDE_USER: bool = "commands.enableClaudeUser", Bool, "true", Guard(Off);
        /// Load commands from a project's `.claude`.
        #[label("The project's Claude commands")]
        COMMANDS_CLAUDE_PROJECT: bool = "commands.enableClaudeProject", Bool, "true", Guard(Off);
        /// Load commands from your `.config/opencode`.
        #[label("Your OpenCode commands")]
        COMMANDS_OPENCODE_USER: bool = "commands.enableOpencodeUser", Bool, "true", Guard(Off);
        /// Load commands from a project's `.opencode`.
        #[label("The project's OpenCode commands")]
        COMMANDS_OPENCODE_PROJECT: bool = "commands.enableOpencodeProject", Bool, "true", Guard(Off);
    }
    "extensions" {
        /// More extensions to load: modules, packages, or folders of them.
        #[label("More extensions")]
        EXTENSIONS: Vec<String> = "extensions", List(&Text), "[]", NeedsTrust;
        /// Other tools, such as `claude`, whose user-wide hooks, tools and plugins may run in full. `claude-plugins` is for its plugins alone.
        #[label("Other tools whose hooks run")]
        ENABLED_PROVIDERS: Vec<String> = "enabledProviders", List(&Text), "[]", NeedsTrust;
    }
    "files" {
        /// The form of edit that the model is taught. Unset, it follows the model's family.
        #[label("Edit format", "null" = "by the model's family", "hashline" = "tagged lines", "replace" = "find and replace",
            "apply_patch" = "patches")]
        EDIT_MODE: Option<EditMode> = "edit.mode", EDIT_MODE_KIND, "null";
        /// The edit mode for models whose `provider/id` contains the given text.
        #[label("Edit format by model")]
        EDIT_MODEL_VARIANTS: BTreeMap<String, EditMode> = "edit.modelVariants", Record(&EDIT_MODE_KIND), "{}";
        /// Refuse to change a file that says it was generated.
        #[label("Protect generated files")]
        EDIT_BLOCK_GENERATED: bool = "edit.blockAutoGenerated", Bool, "false", Guard(On);
        /// Refuse a patch to lines that the model has not been shown.
        #[label("Edit only lines that were read")]
        EDIT_SEEN_LINES: bool = "edit.enforceSeenLines", Bool, "false", Guard(On);
        /// Let `read` fetch web pages.
        #[label("Fetch web pages")]
        FETCH_ENABLED: bool = "fetch.enabled", Bool, "true", Guard(Off);
        /// Offer the `grep` tool.
        #[label("Search in files (grep)")]
        GREP_ENABLED: bool = "grep.enabled", Bool, "true", Guard(Off);
        /// Offer the `glob` tool.
        #[label("Find files (glob)")]
        GLOB_ENABLED: bool = "glob.enabled", Bool, "true", Guard(Off);
        /// Lines that `read` returns when no range is given.
        #[label("Lines in one read")]
        READ_DEFAULT_LIMIT: usize = "read.defaultLimit", Int(1, 100_000), "300";
        /// Read a long source file as an outline, with its bodies folded.
        #[label("Outline long files")]
        READ_OUTLINE: bool = "read.summarize.enabled", Bool, "true";
        /// The lines from which a source file counts as long.
        #[label("Outline from (lines)")]
        READ_OUTLINE_LINES: usize = "read.summarize.minTotalLines", Int(0, MAX), "301";
        /// Offer the `ast_grep` tool.
        #[label("Search by syntax")]
        AST_GREP_ENABLED: bool = "astGrep.enabled", Bool, "true", Guard(Off);
        /// Offer the `ast_edit` tool.
        #[label("Edit by syntax")]
        AST_EDIT_ENABLED: bool = "astEdit.enabled", Bool, "true", Guard(Off);
        /// Use language servers.
        #[label("Language servers")]
        LSP_ENABLED: bool = "lsp.enabled", Bool, "true", Guard(Off);
        /// Tell the model the diagnostics that a `write` has introduced.
        #[label("Diagnostics after a write")]
        LSP_ON_WRITE: bool = "lsp.diagnosticsOnWrite", Bool, "true";
        /// Tell the model the diagnostics that any other change of a file has introduced.
        #[label("Diagnostics after an edit")]
        LSP_ON_EDIT: bool = "lsp.diagnosticsOnEdit", Bool, "true";
        /// Have the language server format each file that the model changes.
        #[label("Format changed files")]
        LSP_FORMAT: bool = "lsp.formatOnWrite", Bool, "false";
    }
    "interaction" {
        /// Edit the draft with Vim's modes and keys.
        #[label("Vim editing")]
        VIM_MODE: bool = "tui.vimMode", Bool, "false";
        /// What Esc Esc does in an empty draft: open the tree at your messages (rewind or tree), /branch, or nothing.
        #[label("Esc Esc", "rewind" = "rewinds", "tree" = "opens the tree", "branch" = "branches",
            "none" = "does nothing")]
        DOUBLE_ESCAPE: String = "doubleEscapeAction", Choice(&["rewind", "tree", "branch", "none"]), r#""rewind""#;
        /// Whether waiting steering messages are delivered together.
        #[label("Deliver steering messages", "all" = "together", "one-at-a-time" = "one at a time")]
        STEERING_MODE: QueueMode = "steeringMode", QUEUE_MODE, r#""one-at-a-time""#;
        /// Whether waiting follow-ups are delivered together.
        #[label("Deliver follow-ups", "all" = "together", "one-at-a-time" = "one at a time")]
        FOLLOW_UP_MODE: QueueMode = "followUpMode", QUEUE_MODE, r#""one-at-a-time""#;
        /// Whether steering skips the rest of a reply's calls, or waits for them.
        #[label("Steering takes effect", "immediate" = "at once", "wait" = "after the turn's calls")]
        INTERRUPT_MODE: String = "interruptMode", Choice(&["immediate", "wait"]), r#""immediate""#;
        /// What runs unasked: reading (always-ask), also edits and the web (write), or all (yolo). Unset, a few acts ask.
        #[label("Approvals: runs without asking", "always-ask" = "only reading", "write" = "reading and edits",
            "yolo" = "everything")]
        APPROVAL_MODE: ApprovalMode = "tools.approvalMode", Choice(APPROVAL_MODES), r#""yolo""#, Guard(Earlier);
        /// A policy for each named tool, in any mode; `*` matches any text.
        #[label("Approvals by tool")]
        TOOL_APPROVAL: BTreeMap<String, Policy> = "tools.approval", Record(&POLICY), "{}", Guard(Later);
        /// Offer the `ask` tool.
        #[label("Let the model ask questions")]
        ASK_ENABLED: bool = "ask.enabled", Bool, "true";
        /// Allow plan mode.
        #[label("Allow plan mode")]
        PLAN_ENABLED: bool = "plan.enabled", Bool, "true", Guard(On);
        /// Begin each new session in plan mode, where somebody can approve a plan.
        #[label("Start in plan mode")]
        PLAN_AT_START: bool = "plan.defaultOnStartup", Bool, "false", Guard(On);
    }
    "mcp" {
        /// Use the MCP servers that a trusted project defines.
        #[label("The project's MCP servers")]
        MCP_PROJECT_CONFIG: bool = "mcp.enableProjectConfig", Bool, "true", Guard(Off);
        /// Milliseconds after their start for which a request waits for MCP servers. The terminal never waits.
        #[label("Wait for MCP servers (ms)")]
        MCP_HEADLESS_WAIT_MS: u64 = "mcp.headlessWaitMs", Int(0, 600_000), "2900";
    }
    "memory" {
        /// Remember a project between sessions. Only local is supported; the others leave memory off.
        #[label("Memory", "hindsight" = "hindsight (unsupported)", "mnemopi" = "mnemopi (unsupported)",
            "sharpshooter" = "sharpshooter (unsupported)")]
        MEMORY_BACKEND: String = "memory.backend", Choice(&["off", "local", "hindsight", "mnemopi", "sharpshooter"]),
            r#""off""#, NeedsTrust;
        /// Hours that a session must be left alone before it is digested into memory.
        #[label("Remember sessions after (hours)")]
        MEMORY_IDLE_HOURS: u64 = "memories.minRolloutIdleHours", Int(0, MAX), "12";
        /// Days past which a session is no longer digested.
        #[label("Oldest session to remember (days)")]
        MEMORY_OLDEST_DAYS: u64 = "memories.maxRolloutAgeDays", Int(0, MAX), "30", NeedsTrust;
        /// Sessions that one start may digest.
        #[label("Sessions remembered per start")]
        MEMORY_SESSIONS_A_START: usize = "memories.maxRolloutsPerStartup", Int(0, MAX), "8", NeedsTrust;
    }
    "model" {
        /// The model for each role: default, smol, slow, plan. Add `:high` for a thinking level.
        #[label("Models by role")]
        MODEL_ROLES: BTreeMap<String, String> = "modelRoles", Record(&Text), "{}";
        /// If any, only these models are used, unless `--model` names another. Each is a name or a pattern with `*`.
        #[label("Only these models", "[]" = "all")]
        ENABLED_MODELS: Vec<String> = "enabledModels", List(&Text), "[]", Guard(Shorter);
        /// Providers to prefer, in order, when several have a model of one name.
        #[label("Preferred providers")]
        PROVIDER_ORDER: Vec<String> = "modelProviderOrder", List(&Text), "[]", NeedsTrust;
        /// Send no image to any model.
        #[label("Keep images from models")]
        BLOCK_IMAGES: bool = "images.blockImages", Bool, "false", Guard(On);
        /// The sampling temperature; -1 leaves it to the provider.
        #[label("Temperature", "-1.0" = "the provider's")]
        TEMPERATURE: f64 = "temperature", Number(-1.0, 10.0), "-1.0";
        /// Sample from the likeliest tokens up to this much probability; -1 leaves it to the provider.
        #[label("Top P", "-1.0" = "the provider's")]
        TOP_P: f64 = "topP", Number(-1.0, 1.0), "-1.0";
        /// Sample from this many of the likeliest tokens; -1 leaves it to the provider.
        #[label("Top K", "-1" = "the provider's")]
        TOP_K: i64 = "topK", Int(-1, MAX), "-1";
        /// Leave out tokens that are less than this fraction as likely as the likeliest; -1 leaves it to the provider.
        #[label("Min P", "-1.0" = "the provider's")]
        MIN_P: f64 = "minP", Number(-1.0, 1.0), "-1.0";
        /// The penalty for a token that has appeared; -1 leaves it to the provider.
        #[label("Presence penalty", "-1.0" = "the provider's")]
        PRESENCE_PENALTY: f64 = "presencePenalty", Number(-1.0, 10.0), "-1.0";
        /// The penalty for repeating tokens; -1 leaves it to the provider.
        #[label("Repetition penalty", "-1.0" = "the provider's")]
        REPETITION_PENALTY: f64 = "repetitionPenalty", Number(-1.0, 10.0), "-1.0";
        /// How much a model of OpenAI's Responses API writes.
        #[label("Verbosity")]
        TEXT_VERBOSITY: Option<String> = "textVerbosity", Choice(&["low", "medium", "high"]), "null";
        /// The thinking level of a new session.
        #[label("Thinking level")]
        DEFAULT_THINKING_LEVEL: ThinkingLevel = "defaultThinkingLevel", Choice(ThinkingLevel::NAMES), r#""high""#;
        /// Leave the model's reasoning out of the transcript.
        #[label("Hide reasoning")]
        HIDE_THINKING: bool = "hideThinkingBlock", Bool, "false";
        /// Remind a model that repeats its calls with the same results, and stop the run if it goes on.
        #[label("Stop repeated calls")]
        LOOP_GUARD_ENABLED: bool = "model.toolCallLoopGuard.enabled", Bool, "true", Guard(On);
        /// Repeats before that reminder, at least 2. The run stops at twice as many.
        #[label("Repeats before a reminder")]
        LOOP_GUARD_THRESHOLD: usize = "model.toolCallLoopGuard.threshold", Int(1, MAX), "5", Guard(Lower);
        /// Tools whose calls may repeat.
        #[label("Tools that may repeat")]
        LOOP_GUARD_EXEMPT: Vec<String> = "model.toolCallLoopGuard.exemptTools", List(&Text), r#"["hub"]"#, NeedsTrust;
        /// Retry requests that fail for a passing reason.
        #[label("Retry failed requests")]
        RETRY_ENABLED: bool = "retry.enabled", Bool, "true";
        /// The most retries of one request.
        #[label("Most retries")]
        RETRY_MAX_RETRIES: u32 = "retry.maxRetries", Int(0, 1000), "10";
        /// The first wait in milliseconds, which then doubles.
        #[label("First retry after (ms)")]
        RETRY_BASE_DELAY_MS: u64 = "retry.baseDelayMs", Int(0, MAX), "500";
        /// Stop instead of waiting when a provider asks for a longer pause than this; 0 waits any time.
        #[label("Longest wait to retry (ms)", "0" = "no limit")]
        RETRY_MAX_DELAY_MS: u64 = "retry.maxDelayMs", Int(0, MAX), "300000";
        /// Models to go on with when one is out of quota, by role, `provider/id` or `provider/*`.
        #[label("Fallback models")]
        FALLBACK_CHAINS: BTreeMap<String, Vec<String>> = "retry.fallbackChains", Record(&List(&Text)), "{}";
        /// Go on with a fallback model when one is out of quota.
        #[label("Use fallback models")]
        FALLBACK_ENABLED: bool = "retry.modelFallback", Bool, "true", Guard(Off);
        /// US dollars that omp and its agents may spend before it asks, or ends a headless run.
        #[label("Spending limit ($)", "null" = "no limit")]
        MAX_COST: Option<f64> = "maxCost", Amount, "null", Guard(Lower);
    }
    "providers" {
        /// Providers of models, and sources of instructions, that are never used.
        #[label("Providers switched off")]
        DISABLED_PROVIDERS: Vec<String> = "disabledProviders", List(&Text), "[]", Guard(Longer);
        /// The most requests at a time to each named provider, from all your sessions together.
        #[label("Requests at once, by provider", "{}" = "no limit")]
        MOST_IN_FLIGHT: BTreeMap<String, u32> = "providers.maxInFlightRequests", Record(&Int(1, 1024)), "{}", Guard(Lower);
        /// How long providers are asked to cache a prompt. `auto` is `PI_CACHE_RETENTION`, or else short.
        #[label("Prompt cache lifetime", "none" = "no cache", "auto" = "automatic")]
        CACHE_RETENTION: String = "providers.cacheRetention",
            Choice(&["none", "short", "auto", "long"]), r#""auto""#, Guard(Earlier);
        /// Renew a short-lived cache during a pause, while that is cheaper than losing it.
        #[label("Keep the prompt cache warm")]
        CACHE_KEEP_ALIVE: bool = "providers.cacheKeepAlive", Bool, "true", Guard(Off);
        /// How OpenRouter routes a model whose name does not say.
        #[label("OpenRouter routing")]
        OPENROUTER_VARIANT: String = "providers.openrouterVariant",
            Choice(&["default", "nitro", "floor", "online", "exacto"]), r#""default""#, NeedsTrust;
        /// With anything but online, no model is asked for a session's title.
        #[label("Model for session titles")]
        TITLE_MODEL: String = "providers.tinyModel", Text, r#""online""#, NeedsTrust;
        /// Seconds to wait for a reply's first token; -1 chooses by provider, 0 waits forever.
        #[label("Wait for a reply (seconds)", "-1" = "automatic", "0" = "no limit")]
        FIRST_EVENT_TIMEOUT: i64 = "providers.streamFirstEventTimeoutSeconds", Int(-1, MAX), "-1";
        /// Seconds that a reply may stall; -1 chooses by provider, 0 waits forever.
        #[label("Wait for a stalled reply (seconds)", "-1" = "automatic", "0" = "no limit")]
        STREAM_IDLE_TIMEOUT: i64 = "providers.streamIdleTimeoutSeconds", Int(-1, MAX), "-1";
    }
    "sandbox" {
        /// Where the agent may write: anywhere (off), in the workspace, or nowhere.
        #[label("Sandbox", "workspace" = "write in the workspace", "read-only" = "write nowhere")]
        SANDBOX_MODE: SandboxMode = "sandbox.mode", Choice(SANDBOX_MODES), r#""off""#, Guard(Later);
        /// Let commands in the sandbox use the network.
        #[label("Network in the sandbox")]
        SANDBOX_NETWORK: bool = "sandbox.network", Bool, "false", Guard(Off);
        /// Files and folders to hide from every tool, in any mode. Each settings file adds to the list.
        #[label("Hidden files and folders")]
        SANDBOX_DENY_READ: Vec<String> = "sandbox.denyRead", List(&Text), "[]", Guard(Longer);
        /// Variables that commands get although they hold a provider's key.
        #[label("Keys that commands may see")]
        SANDBOX_PASS_ENV: Vec<String> = "sandbox.passEnv", List(&Text), "[]", NeedsTrust;
        /// Caches that builds may write to, if they exist.
        #[label("Writable caches")]
        SANDBOX_CACHES: Vec<String> = "sandbox.caches", List(&Text), CACHES, NeedsTrust;
        /// More folders in which the agent may write.
        #[label("More writable folders")]
        ADDITIONAL_DIRECTORIES: Vec<String> = "workspace.additionalDirectories", List(&Text), "[]", NeedsTrust;
    }
    "search" {
        /// Offer the `web_search` tool.
        #[label("Web search")]
        WEB_SEARCH_ENABLED: bool = "web_search.enabled", Bool, "true", Guard(Off);
        /// Search providers to try first. The rest follow in the order exa, tavily, brave, searxng.
        #[label("Preferred search providers")]
        WEB_SEARCH_ORDER: Vec<String> = "providers.webSearchOrder", List(&Text), "[]", NeedsTrust;
        /// Search providers never to use.
        #[label("Search providers switched off")]
        WEB_SEARCH_EXCLUDE: Vec<String> = "providers.webSearchExclude", List(&Text), "[]", Guard(Longer);
        /// Seconds to wait for one search provider; more than 300 counts as 300.
        #[label("Wait for a search (seconds)")]
        WEB_SEARCH_TIMEOUT_SECONDS: u64 = "providers.webSearchTimeoutSeconds", Int(1, MAX), "60";
        /// Search with Exa when it has a key.
        #[label("Search with Exa")]
        EXA_ENABLED: bool = "exa.enabled", Bool, "true", Guard(Off);
        /// The address of a SearXNG server.
        #[label("SearXNG address")]
        SEARXNG_ENDPOINT: Option<String> = "searxng.endpoint", Text, "null", NeedsTrust;
        /// Its bearer token, or the name of a variable that holds it.
        #[label("SearXNG token")]
        SEARXNG_TOKEN: Option<String> = "searxng.token", Text, "null", NeedsTrust;
        /// The user for its basic authentication, which is used in place of a token.
        #[label("SearXNG user")]
        SEARXNG_USERNAME: Option<String> = "searxng.basicUsername", Text, "null", NeedsTrust;
        /// That user's password, or the name of a variable that holds it.
        #[label("SearXNG password")]
        SEARXNG_PASSWORD: Option<String> = "searxng.basicPassword", Text, "null", NeedsTrust;
        /// Categories to search, separated by commas.
        #[label("SearXNG categories")]
        SEARXNG_CATEGORIES: Option<String> = "searxng.categories", Text, "null";
        /// Engines to ask, by name or shortcut, separated by commas.
        #[label("SearXNG engines")]
        SEARXNG_ENGINES: Option<String> = "searxng.engines", Text, "null", NeedsTrust;
        /// The language of results, such as `en` or `de-CH`.
        #[label("SearXNG language")]
        SEARXNG_LANGUAGE: Option<String> = "searxng.language", Text, "null";
        /// Its filter for adult content: 0 is off, 1 moderate and 2 strict.
        #[label("SearXNG safe search", "0" = "off", "1" = "moderate", "2" = "strict")]
        SEARXNG_SAFESEARCH: Option<u64> = "searxng.safesearch", Int(0, 2), "null";
    }
    "secrets" {
        /// Put placeholders in place of secrets, in all that goes to a provider, a log or an export.
        #[label("Mask secrets")]
        SECRETS_ENABLED: bool = "secrets.enabled", Bool, "true", Guard(On);
    }
    "sessions" {
        /// What a session does when the terminal that launched it closes.
        #[label("When the terminal closes", "continue" = "keep working")]
        ON_HANGUP: OnHangup = "session.onHangup", Choice(&["stop", "continue"]), r#""stop""#, NeedsTrust;
        /// End a detached session after this many idle seconds with nobody attached. 0 keeps it.
        #[label("End when left idle (seconds)", "0" = "never")]
        IDLE_EXIT: u64 = "session.idleExitSeconds", Int(0, MAX), "1800";
        /// A shell command to run when a session with nobody attached needs an answer or has finished.
        #[label("Notification command")]
        NOTIFY_COMMAND: Option<String> = "session.notifyCommand", Text, "null", NeedsTrust;
        /// The ignored files to copy into a new worktree, as patterns of `.gitignore`.
        #[label("Files copied into worktrees")]
        WORKTREE_INCLUDE: Vec<String> = "worktree.include", List(&Text), r#"[".env", ".env.*"]"#;
    }
    "shell" {
        /// Offer the `bash` tool.
        #[label("Run commands (bash)")]
        BASH_ENABLED: bool = "bash.enabled", Bool, "true", Guard(Off);
        /// Let the model run a command on a terminal, with `pty`.
        #[label("Commands may have a terminal")]
        BASH_PTY: bool = "bash.pty", Bool, "true", Guard(Off);
        /// The shell that runs commands. Unset: `$SHELL` if that is bash or zsh, else bash, else sh.
        #[label("Shell program", "null" = "automatic")]
        SHELL_PATH: Option<String> = "shellPath", Text, "null", NeedsTrust;
        /// Give commands the functions, aliases and variables of your `.bashrc` or `.zshrc`.
        #[label("Load your shell's rc file")]
        BASH_RC_FILE: bool = "bash.rcFile", Bool, "true", Guard(Off);
        /// Give commands the variables of an `.envrc` that direnv has allowed.
        #[label("Load .envrc", "auto" = "if direnv allows it", "off" = "never")]
        BASH_DIRENV: String = "bash.direnv", Choice(&["auto", "off"]), r#""auto""#, Guard(Later);
        /// Milliseconds that an `.envrc` has to load.
        #[label("Wait for .envrc (ms)")]
        BASH_DIRENV_TIMEOUT: u64 = "bash.direnvLoadTimeoutMs", Int(1, MAX), "30000";
        /// Let `allow` rules cover a pipeline or a list, when they cover each of its commands.
        #[label("Rules cover pipelines")]
        BASH_COMPOUND: bool = "bash.allowCompoundCommands", Bool, "true", Guard(Off);
        /// Ordered rules `{match, approval}` for commands; `*` matches any text.
        #[label("Command rules")]
        BASH_PATTERNS: Vec<CommandRule> = "bash.patterns", List(&Fields(&[("match", Text), ("approval", POLICY)])), "[]", Guard(Rules);
        /// Refuse commands for which there is a tool.
        #[label("Prefer tools to commands")]
        INTERCEPTOR_ENABLED: bool = "bashInterceptor.enabled", Bool, "false", Guard(On);
        /// Rules `{pattern, flags, tool, message}` for that. Unset: those for reading, searching and editing files.
        #[label("Commands that tools replace", "null" = "the built-in rules")]
        INTERCEPTOR_RULES: Option<Vec<InterceptorRule>> = "bashInterceptor.patterns", List(&INTERCEPTOR_RULE), "null",
            Guard(Longer);
        /// Let commands and subagents be started in the background.
        #[label("Background jobs")]
        ASYNC_ENABLED: bool = "async.enabled", Bool, "true", Guard(Off);
        /// Commands that one agent may have in the background; 0 is no limit.
        #[label("Most background jobs", "0" = "no limit")]
        ASYNC_MAX_JOBS: usize = "async.maxJobs", Int(0, MAX), "0", Guard(Lower);
    }
    "tasks" {
        /// Subagents that work at once, at all depths together; 0 is no limit.
        #[label("Subagents at once", "0" = "no limit")]
        TASK_MAX_CONCURRENCY: usize = "task.maxConcurrency", Int(0, 1024), "32";
        /// Levels of subagents; 0 allows none, and -1 any number.
        #[label("Levels of subagents", "-1" = "no limit", "0" = "none")]
        TASK_MAX_DEPTH: i64 = "task.maxRecursionDepth", Int(-1, 16), "2";
        /// Subagents that may be started for one message of yours.
        #[label("Subagents per message")]
        TASK_MAX_AGENTS: usize = "task.maxAgents", Int(0, 4096), "128", NeedsTrust;
        /// Milliseconds that a subagent may work, with all that it starts; 0 is no limit.
        #[label("Subagent time limit (ms)", "0" = "no limit")]
        TASK_MAX_RUNTIME: u64 = "task.maxRuntimeMs", Int(0, MAX), "3600000";
        /// Milliseconds that a subagent's model may be silent; 0 is no limit.
        #[label("Subagent silence limit (ms)", "0" = "no limit")]
        TASK_STALL: u64 = "task.stallTimeoutMs", Int(0, MAX), "600000";
        /// The model for each named agent, in place of its own.
        #[label("Models by agent")]
        TASK_MODELS: BTreeMap<String, String> = "task.agentModelOverrides", Record(&Text), "{}";
        /// Agents that cannot be started.
        #[label("Agents switched off")]
        TASK_DISABLED_AGENTS: Vec<String> = "task.disabledAgents", List(&Text), "[]", Guard(Longer);
        /// Requests after which a subagent is told to finish. At half as many again it is stopped; 0 is no limit.
        #[label("Requests per subagent", "0" = "no limit")]
        TASK_REQUEST_BUDGET: u32 = "task.softRequestBudget", Int(0, MAX), "0", Guard(Lower);
        /// Let subagents use language servers.
        #[label("Language servers for subagents")]
        TASK_LSP: bool = "task.enableLsp", Bool, "true", Guard(Off);
        /// Let a subagent work in a copy of the repository.
        #[label("Subagents may work in a copy")]
        ISOLATION_ENABLED: bool = "task.isolation.enabled", Bool, "true", Guard(Off);
        /// Apply its changes when it has finished. Otherwise they are kept as a patch.
        #[label("Apply changes from the copy")]
        ISOLATION_APPLY: bool = "task.isolation.apply", Bool, "true", Guard(Off);
        /// The folder for those copies and for sessions' worktrees. Unset: `worktrees` beside the settings.
        #[label("Folder for worktrees")]
        WORKTREE_BASE: Option<String> = "worktree.base", Text, "null", NeedsTrust;
        /// Offer the `todo` tool.
        #[label("Todo list")]
        TODO_ENABLED: bool = "todo.enabled", Bool, "true";
        /// Send the model back to open todo items.
        #[label("Insist on open todo items")]
        CONTRACTS_TODOS: bool = "contracts.todos", Bool, "true";
        /// Send the model back when code has changed since the last passing check.
        #[label("Insist on a passing check")]
        CONTRACTS_CHECKS: bool = "contracts.checks", Bool, "true";
        /// The project's check, which omp then runs itself.
        #[label("The project's check command")]
        CONTRACTS_VERIFY: Option<String> = "contracts.verify", Text, "null", NeedsTrust;
        /// Show dropped items, tests deleted, weakened or switched off, and stubs added.
        #[label("Show corners that were cut")]
        CONTRACTS_DISCLOSE: bool = "contracts.disclose", Bool, "true";
        /// End a headless run with code 3 if a turn was partial or blocked.
        #[label("Fail unfinished headless runs")]
        CONTRACTS_STRICT: bool = "contracts.strict", Bool, "false";
        /// Send the model back if its new tests pass on the earlier code too.
        #[label("Prove new tests")]
        CONTRACTS_PROVE: bool = "contracts.prove", Bool, "false", NeedsTrust;
        /// Show a receipt after each turn that changed files. The journal has it either way.
        #[label("Show receipts")]
        CONTRACTS_RECEIPT: bool = "contracts.receipt", Bool, "true";
        /// Offer `/goal`.
        #[label("Allow goals")]
        GOAL_ENABLED: bool = "goal.enabled", Bool, "true", Guard(Off);
        /// Show the goal's turn in the status line.
        #[label("Goal in the status line")]
        GOAL_IN_FOOTER: bool = "goal.statusInFooter", Bool, "true";
        /// The turns after which a goal stops.
        #[label("Most turns for a goal")]
        GOAL_MAX_TURNS: u32 = "goal.maxTurns", Int(1, MAX), "20", Guard(Lower);
        /// The US dollars after which a goal stops.
        #[label("Spending limit for a goal ($)")]
        GOAL_MAX_COST: Option<f64> = "goal.maxCost", Amount, "10.0", Guard(Lower);
    }
    "tools" {
        /// Tools to declare in full from the start instead of through `use`.
        #[label("Tools declared from the start")]
        EAGER_TOOLS: Vec<String> = "tools.eager", List(&Text), "[]";
        /// The most seconds that any call may be given; 0 is no limit.
        #[label("Longest tool call (seconds)", "0" = "no limit")]
        MAX_TIMEOUT: u64 = "tools.maxTimeout", Int(0, MAX), "0", Guard(Lower);
        /// Kilobytes of output past which the model gets its head and tail, and the whole becomes an artifact.
        #[label("Output shown to the model (KB)")]
        ARTIFACT_SPILL_KB: usize = "tools.artifactSpillThreshold", Int(1, 4096), "50";
        /// Megabytes of one command's output that are kept on disk.
        #[label("Output kept on disk (MB)")]
        ARTIFACT_MAX_MB: u64 = "tools.artifactMaxMegabytes", Int(1, MAX), "1024";
        /// Let `eval` and `$ code` run Python.
        #[label("Run Python")]
        EVAL_PY: bool = "eval.py", Bool, "true", Guard(Off);
        /// Let `eval` run JavaScript.
        #[label("Run JavaScript")]
        EVAL_JS: bool = "eval.js", Bool, "true", Guard(Off);
        /// The Python that runs cells. Unset: that of the virtual environment, else the one on PATH.
        #[label("Python program", "null" = "automatic")]
        PYTHON_INTERPRETER: Option<String> = "python.interpreter", Text, "null", NeedsTrust;
        /// Whether the model's Python cells share their variables, or each starts afresh.
        #[label("Python variables last for", "session" = "the session", "per-call" = "one cell")]
        PYTHON_KERNEL_MODE: String = "python.kernelMode", Choice(&["session", "per-call"]), r#""session""#;
        /// Let the model run programs under a debugger.
        #[label("Debugger")]
        DEBUG_ENABLED: bool = "debug.enabled", Bool, "true", Guard(Off);
        /// Let the model drive Chrome or Chromium.
        #[label("Browser")]
        BROWSER_ENABLED: bool = "browser.enabled", Bool, "true", Guard(Off);
        /// Launch the browser without a window.
        #[label("Hide the browser's window")]
        BROWSER_HEADLESS: bool = "browser.headless", Bool, "true";
        /// Attach to the browser at this debugging address instead of launching one.
        #[label("Browser to attach to")]
        BROWSER_CDP_URL: Option<String> = "browser.cdpUrl", Text, "null", NeedsTrust;
        /// The browser to launch. Unset: Chrome, Chromium or Edge, wherever it is installed.
        #[label("Browser program", "null" = "automatic")]
        BROWSER_EXECUTABLE: Option<String> = "browser.executablePath", Text, "null", NeedsTrust;
        /// Let the model see and control the desktop.
        #[label("Desktop control")]
        COMPUTER_ENABLED: bool = "computer.enabled", Bool, "false", Guard(Off);
        /// The id of the display to capture, or all.
        #[label("Display to capture")]
        COMPUTER_DISPLAY: String = "computer.display", Text, r#""all""#;
        /// The widest screenshot, in pixels.
        #[label("Screenshot width (pixels)")]
        COMPUTER_MAX_WIDTH: u32 = "computer.maxWidth", Int(1, 32_768), "3840";
        /// The tallest screenshot, in pixels.
        #[label("Screenshot height (pixels)")]
        COMPUTER_MAX_HEIGHT: u32 = "computer.maxHeight", Int(1, 32_768), "2400";
    }
    "undo" {
        /// Keep copies of the workspace, so that a turn's changes can be taken back.
        #[label("Undo")]
        UNDO_ENABLED: bool = "undo.enabled", Bool, "true", Guard(On);
        /// Megabytes past which a file is not copied, unless `edit` or `write` changes it.
        #[label("Largest file for undo (MB)")]
        UNDO_MAX_FILE_MB: u64 = "undo.maxFileMegabytes", Int(1, 256), "10", NeedsTrust;
        /// Megabytes of copies for one workspace. The oldest turns make room.
        #[label("Room for undo (MB)")]
        UNDO_MAX_MB: u64 = "undo.maxMegabytes", Int(1, MAX), "2048", NeedsTrust;
    }
}

/// Ordered from strictest to loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalMode {
    AlwaysAsk,
    Write,
    Yolo,
}

impl ApprovalMode {
    pub fn name(self) -> &'static str {
        APPROVAL_MODES[self as usize]
    }
}

/// Ordered from loosest to strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    #[default]
    Off,
    Workspace,
    ReadOnly,
}

impl SandboxMode {
    pub fn name(self) -> &'static str {
        SANDBOX_MODES[self as usize]
    }
}

/// Ordered from strictest to loosest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    Deny,
    Prompt,
    Allow,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandRule {
    #[serde(rename = "match")]
    pub pattern: String,
    pub approval: Policy,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct InterceptorRule {
    pub pattern: String,
    pub flags: String,
    pub tool: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SymbolPreset {
    Unicode,
    Nerd,
    Ascii,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EditMode {
    ApplyPatch,
    Hashline,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueMode {
    All,
    OneAtATime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InterruptMode {
    Never,
    ProseOnly,
    ToolOnly,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RepeatMode {
    Once,
    AfterGap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnHangup {
    Stop,
    Continue,
}
