// The nine stages: what each must produce, how it is judged, and who works on it.

import { BIBLE, BRIEF, CHAPTERS, OUTLINE, PLANS, SETUPS, TIMELINE } from "./layout";
import type { ToolProfile } from "./settings";

/** One agent's part of a stage. */
export interface Part {
  agent: string;
  owns: string[];
  objective: string;
  /** The folder with a file for each chapter, which several of this agent divide among them. */
  perChapter?: string;
}

export interface Stage {
  id: number;
  slug: string;
  name: string;
  icon: string;
  toolProfile: ToolProfile;
  modelRole: "default" | "plan" | "slow";
  thinking: "high" | "xhigh";
  /** The prompt fragments that it needs beside `stage-run`. */
  fragments: string[];
  /** One that ends in a slash is a folder, with a file for each chapter. */
  artifacts: string[];
  /** By the id under which evidence is recorded. */
  acceptance: Record<string, string>;
  todos: string[];
  makers: Part[];
  reviewers: string[];
}

const GENRE = "01_planning/genre.md";
const COMPARABLES = "05_research/comparables.md";
const VOICE = "01_planning/voice.md";
const SAMPLE = "01_planning/voice_sample.md";
const LISTING = "01_planning/store_listing.md";
const COVER = "04_images/cover_brief.md";
const CAST = `${BIBLE}/characters.md`;
const WORLD = `${BIBLE}/world.md`;
const REVISIONS = "06_ledgers/revisions.md";
const RIGHTS = "06_ledgers/rights.md";
const PROOF = "06_ledgers/proofreading.md";

const part = (agent: string, objective: string, ...owns: string[]): Part => ({
  agent: `pom-${agent}`,
  objective,
  owns,
});

export const STAGES: readonly Stage[] = [
  {
    id: 0,
    slug: "init",
    name: "Brief",
    icon: "◇",
    toolProfile: "writing",
    modelRole: "plan",
    thinking: "xhigh",
    fragments: ["craft-positioning"],
    artifacts: [BRIEF],
    acceptance: {
      premise: "The brief says who wants what, what is in the way, and what failure costs",
      limits: "The brief gives the reader, the length, the language and what to avoid",
    },
    todos: ["Gather what the writer has", "Settle the premise", "Write the brief"],
    makers: [part("producer", "Write the brief", BRIEF)],
    reviewers: ["pom-plot-architect", "pom-rights-reviewer"],
  },
  {
    id: 1,
    slug: "genre",
    name: "Genre",
    icon: "◈",
    toolProfile: "research",
    modelRole: "slow",
    thinking: "xhigh",
    fragments: ["craft-positioning"],
    artifacts: [GENRE, COMPARABLES],
    acceptance: {
      promise: "The genre's promises are listed, each with how this book keeps or breaks it",
      comparables: "Comparable books are named, each with a source or marked unverified",
    },
    todos: ["Choose the shelf", "Study comparable books", "List the promises to the reader"],
    makers: [
      part("genre-analyst", "List the genre's promises", GENRE),
      part("researcher", "Find comparable books", COMPARABLES),
    ],
    reviewers: ["pom-producer"],
  },
  {
    id: 2,
    slug: "voice",
    name: "Voice",
    icon: "¶",
    toolProfile: "writing",
    modelRole: "slow",
    thinking: "xhigh",
    fragments: ["craft-voice"],
    artifacts: [VOICE, SAMPLE],
    acceptance: {
      guide: "The guide fixes person, tense, distance and diction, with examples",
      sample: "A sample scene follows the guide, and imitates no living author",
    },
    todos: ["Try one moment in three voices", "Write the guide", "Write the sample"],
    makers: [part("voice-coach", "Write the voice guide and its sample", VOICE, SAMPLE)],
    reviewers: ["pom-line-editor", "pom-rights-reviewer"],
  },
  {
    id: 3,
    slug: "store",
    name: "Store page",
    icon: "▤",
    toolProfile: "research",
    modelRole: "default",
    thinking: "xhigh",
    fragments: ["craft-positioning"],
    artifacts: [LISTING, COVER],
    acceptance: {
      listing: "The listing has a hook, a blurb, categories and keywords, and no invented praise",
      cover: "The cover brief shows the genre at the size of a thumbnail",
    },
    todos: ["Write the hook and the blurb", "Choose categories and keywords", "Brief the cover"],
    makers: [part("copywriter", "Write the store listing", LISTING), part("art-director", "Brief the cover", COVER)],
    reviewers: ["pom-genre-analyst", "pom-rights-reviewer"],
  },
  {
    id: 4,
    slug: "bible",
    name: "Story bible",
    icon: "§",
    toolProfile: "research",
    modelRole: "slow",
    thinking: "xhigh",
    fragments: ["craft-story", "story-formats"],
    artifacts: [CAST, WORLD],
    acceptance: {
      cast: "Each main character has a want, a fear, a secret and a way of speaking",
      world: "Places, objects and rules have entries, and each rule has its cost",
    },
    todos: ["Write the cast", "Write the places, objects and rules", `Put the backstory in ${TIMELINE}`],
    makers: [
      part("character-architect", "Write the cast", CAST),
      part("worldbuilder", "Write the world and its history", WORLD, TIMELINE),
    ],
    reviewers: ["pom-continuity-editor", "pom-researcher"],
  },
  {
    id: 5,
    slug: "outline",
    name: "Outline",
    icon: "≡",
    toolProfile: "writing",
    modelRole: "plan",
    thinking: "xhigh",
    fragments: ["craft-story", "story-formats"],
    artifacts: [OUTLINE, SETUPS],
    acceptance: {
      structure: "Each chapter follows from the one before, and changes something",
      setups: "Each set-up has the chapter that pays it off",
    },
    todos: ["Fix the ending and the turns", "Outline each chapter", "Fill the ledger of set-ups"],
    makers: [part("plot-architect", "Outline the book and its set-ups", OUTLINE, SETUPS)],
    reviewers: ["pom-character-architect", "pom-continuity-editor", "pom-genre-analyst"],
  },
  {
    id: 6,
    slug: "chapters",
    name: "Chapter plans",
    icon: "▦",
    toolProfile: "writing",
    modelRole: "plan",
    thinking: "xhigh",
    fragments: ["craft-story", "story-formats"],
    artifacts: [`${PLANS}/`, TIMELINE],
    acceptance: {
      plans: "Each chapter has a plan of its scenes: viewpoint, goal, obstacle and turn",
      timeline: "Each chapter's events are on the timeline",
    },
    todos: ["Plan each chapter's scenes", "Put their events on the timeline"],
    makers: [
      { ...part("scene-planner", "Plan the scenes"), perChapter: PLANS },
      part("continuity-editor", "Put the outline's events on the timeline", TIMELINE),
    ],
    reviewers: ["pom-plot-architect", "pom-continuity-editor"],
  },
  {
    id: 7,
    slug: "draft",
    name: "Draft",
    icon: "✎",
    toolProfile: "writing",
    modelRole: "default",
    thinking: "high",
    fragments: ["craft-drafting", "craft-revision", "story-formats"],
    artifacts: [`${CHAPTERS}/`, REVISIONS],
    acceptance: {
      manuscript: "Each chapter is written in full, in the voice of the guide",
      revision: "The draft has been revised, and each change to the canon is logged",
    },
    todos: ["Draft the chapters in order", "Bring the bible and ledgers up to date", "Revise, and log the changes"],
    makers: [{ ...part("drafter", "Draft the prose"), perChapter: CHAPTERS }],
    reviewers: ["pom-continuity-editor", "pom-line-editor", "pom-plot-architect"],
  },
  {
    id: 8,
    slug: "delivery",
    name: "Delivery",
    icon: "▣",
    toolProfile: "production",
    modelRole: "default",
    thinking: "xhigh",
    fragments: ["craft-delivery"],
    artifacts: [PROOF, RIGHTS],
    acceptance: {
      proof: "Each chapter has been proofread, and the corrections are listed",
      rights: "Each quotation, image and real person is cleared or removed",
    },
    todos: ["Proofread", "Clear the rights", "Export the final archive"],
    makers: [
      part("line-editor", "Proofread every chapter", PROOF),
      part("rights-reviewer", "Clear the rights", RIGHTS),
    ],
    reviewers: ["pom-producer"],
  },
];

export const label = (stage: Stage): string => `Stage ${stage.id} (${stage.name})`;

/** What the stages before it have made. */
export const groundwork = (stage: Stage): string[] => STAGES.slice(0, stage.id).flatMap((it) => it.artifacts);

/** By its number, slug or name. */
export function findStage(written: string): Stage {
  const wanted = written.toLowerCase();
  const stage = STAGES.find(({ id, slug, name }) => [String(id), slug, name.toLowerCase()].includes(wanted));
  if (!stage)
    throw new Error(`There is no stage ${written}. They are 0 to 8: ${STAGES.map((it) => it.slug).join(", ")}`);
  return stage;
}
