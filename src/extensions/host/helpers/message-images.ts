// Taking the images out of messages.

import type { Block, Loose, Message } from "../types";

const ROLES_WITH_IMAGES = ["user", "developer", "toolResult"];
const CUSTOM_ROLES = ["custom", "hookMessage"];

const isImage = (block?: Block): boolean => block?.type === "image";

/** Removes them from the list `owner[field]`, if there is one, and counts them. */
function dropImages(owner: Loose, field: string): number {
  const blocks = owner?.[field];
  if (!Array.isArray(blocks) || !blocks.some(isImage)) return 0;
  owner[field] = blocks.filter((block) => !isImage(block));
  return blocks.length - owner[field].length;
}

/** Changes `message` itself, and returns how many it had. */
export function stripImagesFromMessage(message: Loose): number {
  if (message.role === "bashExecution") {
    const count = message.images?.length ?? 0;
    if (count) message.images = undefined;
    return count;
  }
  if (message.role === "fileMention") {
    const pictures = message.files.filter((file: Loose) => file.image);
    for (const file of pictures) file.image = undefined;
    return pictures.length;
  }
  if (![...ROLES_WITH_IMAGES, ...CUSTOM_ROLES].includes(message.role)) return 0;
  const count = dropImages(message, "content");
  // Providers refuse a message with nothing in it.
  if (count && !message.content.length) message.content = [{ type: "text", text: "[image removed]" }];
  return count + (message.role === "toolResult" ? dropImages(message.details, "images") : 0);
}

/** A run of images gets one placeholder. Without images, the result is the very same list. */
export function replaceLlmImagesWithText(messages: Message[], placeholder: string): Message[] {
  const replaced = messages.map((message) => {
    const { role, content } = message;
    if (!ROLES_WITH_IMAGES.includes(role) || !Array.isArray(content) || !content.some(isImage)) return message;
    const blocks: Block[] = [];
    for (const block of content) {
      if (!isImage(block)) blocks.push(block);
      else if (blocks.at(-1)?.text !== placeholder) blocks.push({ type: "text", text: placeholder });
    }
    return { ...message, content: blocks };
  });
  return replaced.some((message, at) => message !== messages[at]) ? replaced : messages;
}
