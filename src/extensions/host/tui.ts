// What extensions import as pi-tui.

export { TUI_KEYBINDINGS } from "./tui-actions";
export {
  Box,
  CancellableLoader,
  Container,
  isFocusable,
  Loader,
  SPINNER_ADVANCE_MS,
  Spacer,
  Text,
  TruncatedText,
} from "./tui-boxes";
export * from "./tui-completion";
export * from "./tui-fuzzy";
export * from "./tui-inline";
export { Editor, Input } from "./tui-input";
export {
  addKeyAliases,
  canonicalKeyId,
  decodePrintableKey,
  decodePrintableKey as decodeKittyPrintable,
  extractPrintableText,
  getKeybindings,
  isKeyRelease,
  isKeyRepeat,
  isKittyProtocolActive,
  Key,
  KeybindingsManager,
  matchesKey,
  parseKey,
} from "./tui-keys";
export { getSettingItemFilterText, SelectList, SettingsList } from "./tui-lists";
export { Markdown } from "./tui-markdown";
export * from "./tui-reports";
export * from "./tui-terminal";
export * from "./tui-text";
export * from "./tui-views";
export * from "./tui-words";
