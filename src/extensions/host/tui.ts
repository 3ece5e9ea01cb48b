// What extensions import as pi-tui.

export { Box, CancellableLoader, Container, Loader, Spacer, Text, TruncatedText } from "./tui-boxes";
export { Editor, Input } from "./tui-input";
export { extractPrintableText, getKeybindings, isKeyRelease, isKeyRepeat, Key, matchesKey, parseKey } from "./tui-keys";
export { SelectList, SettingsList } from "./tui-lists";
export { Markdown } from "./tui-markdown";
export {
  applyBackgroundToLine,
  CURSOR_MARKER,
  Ellipsis,
  getSegmenter,
  padding,
  replaceTabs,
  sliceByColumn,
  truncateToWidth,
  visibleWidth,
  wrapTextWithAnsi,
} from "./tui-text";
