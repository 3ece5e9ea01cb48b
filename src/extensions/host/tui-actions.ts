// The actions of editors and lists, with the keys that they have unless the user chose others.

export interface Action {
  defaultKeys: string | string[];
  description?: string;
}

const action = (description: string, ...keys: string[]): Action => ({
  defaultKeys: keys.length === 1 ? keys[0] : keys,
  description,
});

export const TUI_KEYBINDINGS: Record<string, Action> = {
  "tui.editor.cursorUp": action("Go up a row", "up"),
  "tui.editor.cursorDown": action("Go down a row", "down"),
  "tui.editor.cursorLeft": action("Go back a character", "left", "ctrl+b"),
  "tui.editor.cursorRight": action("Go on a character", "right", "ctrl+f"),
  "tui.editor.cursorWordLeft": action("Go back a word", "alt+left", "ctrl+left", "alt+b"),
  "tui.editor.cursorWordRight": action("Go on a word", "alt+right", "ctrl+right", "alt+f"),
  "tui.editor.cursorLineStart": action("Go to where the line starts", "home", "ctrl+a"),
  "tui.editor.cursorLineEnd": action("Go to where the line ends", "end", "ctrl+e"),
  "tui.editor.jumpForward": action("Find a character ahead", "ctrl+]"),
  "tui.editor.jumpBackward": action("Find a character behind", "ctrl+alt+]"),
  "tui.editor.pageUp": action("Go up a page", "pageUp"),
  "tui.editor.pageDown": action("Go down a page", "pageDown"),
  "tui.editor.deleteCharBackward": action("Erase the character behind", "backspace"),
  "tui.editor.deleteCharForward": action("Erase the character ahead", "delete", "ctrl+d"),
  "tui.editor.deleteWordBackward": action(
    "Cut the word behind",
    "ctrl+w",
    "alt+backspace",
    "ctrl+backspace",
    "super+alt+backspace",
  ),
  "tui.editor.deleteWordForward": action(
    "Cut the word ahead",
    "alt+delete",
    "alt+d",
    "super+alt+delete",
    "super+alt+d",
  ),
  "tui.editor.deleteToLineStart": action("Cut the line behind", "ctrl+u"),
  "tui.editor.deleteToLineEnd": action("Cut the line ahead", "ctrl+k"),
  "tui.editor.yank": action("Put back what was cut", "ctrl+y"),
  "tui.editor.yankPop": action("Put back an earlier cut instead", "alt+y"),
  "tui.editor.undo": action("Take back the last edit", "ctrl+-", "ctrl+_"),
  "tui.editor.spellingSuggestions": action("Offer other spellings", "ctrl+."),
  "tui.input.newLine": action("Start another line", "shift+enter", "ctrl+j"),
  "tui.input.submit": action("Send the text", "enter"),
  "tui.input.tab": action("Complete the word", "tab"),
  "tui.input.copy": action("Copy what is selected", "ctrl+c"),
  "tui.select.up": action("Go to the item above", "up"),
  "tui.select.down": action("Go to the item below", "down"),
  "tui.select.pageUp": action("Go up a page of items", "pageUp"),
  "tui.select.pageDown": action("Go down a page of items", "pageDown"),
  "tui.select.confirm": action("Choose the item", "enter"),
  "tui.select.cancel": action("Close the list", "escape", "ctrl+c"),
};
