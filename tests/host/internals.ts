// What omp 18's packages export and we do not, by the reason why. Whatever is not here is supplied.
// An entry with a dot or a slash is a file or folder of a package's `src`, and stands for the rest of its exports.

export const INTERNALS: Record<string, Record<string, string>> = {
  "its process: start-up, workers, profiling and what it installs": {
    "pi-utils": `loop-phase.ts process-name.ts runtime-install.ts stderr-guard.ts worker-host.ts MIN_BUN_VERSION USER_AGENT
      isBunTestRuntime isCompiledBinary isInteractiveHost isTerminalHeadless setInteractiveHost setTerminalHeadless
      filterChildShellEnv __internalsForTesting`,
    "pi-agent-core": "utils/yield.ts",
    "pi-coding-agent": "main.ts parseArgs getPackageDir",
  },
  "its private folders and databases, and moving the process to other folders": {
    "pi-utils": "dirs.ts getDbBusyTimeoutMs openSqliteDatabase openSqliteDatabaseSync",
  },
  "its providers' clients, their wire formats, and how each reports faults and usage": {
    "pi-utils": "tls-fetch.ts",
    "pi-ai": `api-registry.ts error/ provider-details.ts provider-session-state.ts providers/ stream.ts types.ts usage.ts
      usage/ utils/anthropic-auth.ts utils/glyph-codec.ts utils/openrouter-headers.ts getGitLabDuoModels
      convertCodexResponsesMessages streamSimpleOpenAIResponses`,
    "pi-agent-core": "proxy.ts",
  },
  "its rewriting of a tool's schema for each provider": {
    "pi-ai": `utils/schema/adapt.ts utils/schema/compatibility.ts utils/schema/fields.ts utils/schema/normalize.ts
      utils/schema/strict-tool-validation.ts flattenExclusiveRequiredRootUnion`,
  },
  "its stores of credentials and models, and signing in": {
    "pi-ai": "auth-gateway/ auth-retry.ts auth-storage.ts auth/ registry/",
    "pi-coding-agent": `config/model-patch.ts config/model-provider-discovery.ts config/model-registry.ts AuthStorage
      REMOTE_REFRESH_SENTINEL SqliteAuthCredentialStore readStoredCredential`,
  },
  "its agent loop, with the guards, counting and telemetry of that": {
    "pi-ai": "utils/thinking-loop.ts utils/tool-call-loop-guard.ts",
    "pi-agent-core": `agent-loop.ts agent.ts append-only-context.ts pause.ts run-collector.ts speculative-execution.ts
      telemetry.ts tokenizer.ts types.ts SpanKind SpanStatusCode trace`,
  },
  "its compaction, whose thresholds and prompts are not ours": {
    "pi-agent-core": "compaction/",
    "pi-coding-agent": "compact findCutPoint",
  },
  "its running sessions: making, steering, storing and repairing them": {
    "pi-coding-agent": "sdk.ts session/ goals/ modes/rpc/ system-prompt.ts workspace-tree.ts",
  },
  "its running of subagents": {
    "pi-coding-agent": "task/ AgentRegistry",
  },
  "its loading of extensions, skills and settings": {
    "pi-coding-agent": `extensibility/custom-tools/ extensibility/extensions/ extensibility/skills.ts DefaultPackageManager
      DefaultResourceLoader SettingsManager createExtensionRuntime`,
  },
  "its tools, with their schemas, limits and cards": {
    "pi-coding-agent": "tools/ edit/ lsp/ web/ utils/edit-mode.ts utils/github.ts",
  },
  "its screens, its editor and the setting of its theme and keys": {
    "pi-tui": "components/composer/ CombinedAutocompleteProvider routeSelectListMouse setKeybindings",
    "pi-coding-agent": `modes/components/ modes/composer.ts modes/interactive-mode.ts modes/theme/ config/keybindings.ts
      ExtensionEditorComponent ExtensionInputComponent ExtensionSelectorComponent migrateKeybindingsConfigFile`,
  },
  "its driver of the terminal, which the extensions' process does not hold": {
    "pi-tui": `debug-server.ts deccara.ts desktop-notify.ts stdin-buffer.ts terminal-capabilities.ts terminal.ts ttyid.ts
      tui.ts utils.ts setKittyProtocolActive resetFuzzyIndexCache`,
  },
  "its renderers of Markdown, LaTeX, Mermaid and terminal images": {
    "pi-utils": "renderMermaidAscii renderMermaidAsciiSafe",
    "pi-tui": `components/image.ts components/markdown.ts kitty-graphics.ts latex-block.ts latex-to-unicode.ts
      deleteAllKittyImages deleteKittyImage`,
  },
};

/** Subpaths of pi-utils that its root does not export. Each stands in for a library that an extension can install. */
export const LIBRARIES = "acp browsers cli docx dom headers marked readability turndown vterm xml";

/** The other such subpaths that we lack. */
export const PRIVATE_UTILITIES = "json-lexer module-timer timing-buffer worker-host";
