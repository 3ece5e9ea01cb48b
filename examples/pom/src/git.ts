// A branch and a checkpoint for each stage.
//
// Nothing here changes a file of the writer's: a new branch always begins at the commit that is checked out.

import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import type { Stage } from "./stages";

const TIME_LIMIT_MS = 120_000;
/** A checkpoint runs no program of the repository's, and waits for no passphrase. */
const QUIET = [`core.hooksPath=${os.devNull}`, "core.fsmonitor=false", "commit.gpgSign=false"];
const UNFINISHED = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply"];
/** These would lead git to another repository. */
const LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY)$/;

async function git(root: string, ...args: string[]): Promise<string> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !LOCATION.test(name)));
  const settings = QUIET.flatMap((setting) => ["-c", setting]);
  try {
    const { stdout } = await promisify(execFile)("git", [...settings, ...args], {
      cwd: root,
      env,
      timeout: TIME_LIMIT_MS,
    });
    return stdout.trim();
  } catch (error) {
    const { stderr, message } = error as { stderr?: string; message: string };
    throw new Error(stderr?.trim() || message);
  }
}

const succeeds = (root: string, ...args: string[]): Promise<boolean> =>
  git(root, ...args).then(
    () => true,
    () => false,
  );

export const gitVersion = (folder: string): Promise<string> => git(folder, "--version");

/** The project gets a repository of its own even inside another, whose branches and files are not ours to commit. */
async function prepare(root: string): Promise<void> {
  const own = fs.lstatSync(path.join(root, ".git"), { throwIfNoEntry: false });
  if (own?.isSymbolicLink()) throw new Error(".git is a link");
  if (!own) await git(root, "init", "--quiet");
  if (fs.realpathSync(await git(root, "rev-parse", "--show-toplevel")) !== root)
    throw new Error(".git is not this folder's repository");
  const folder = await git(root, "rev-parse", "--absolute-git-dir");
  const isBusy = UNFINISHED.some((name) => fs.existsSync(path.join(folder, name)));
  if (isBusy || (await git(root, "ls-files", "--unmerged")))
    throw new Error("a merge or rebase is under way. Finish it first");
}

async function commitIndex(root: string, message: string): Promise<void> {
  if (await succeeds(root, "diff", "--cached", "--quiet")) return;
  const hasAuthor = await succeeds(root, "var", "GIT_COMMITTER_IDENT");
  const author = hasAuthor ? [] : ["-c", "user.name=POM", "-c", "user.email=pom@localhost"];
  await git(root, ...author, "commit", "--quiet", "--message", message);
}

/** Commits everything, and returns the commit's short name. */
export async function checkpoint(root: string, message: string): Promise<string> {
  await prepare(root);
  // `git add` would write over a version that exists only in the index.
  await commitIndex(root, "Keep the changes that were staged");
  await git(root, "add", "--all");
  await commitIndex(root, message);
  return git(root, "rev-parse", "--short", "HEAD");
}

/** Whether the branch has commits of its own, or is checked out in another worktree. */
async function isInUse(root: string, name: string): Promise<boolean> {
  const ref = `refs/heads/${name}`;
  if (!(await succeeds(root, "show-ref", "--verify", ref))) return false;
  const worktree = await git(root, "for-each-ref", "--format=%(worktreepath)", ref);
  if (worktree && path.resolve(worktree) !== root) return true;
  return !(await succeeds(root, "merge-base", "--is-ancestor", ref, "HEAD"));
}

/** A branch of that name that is in use is left alone, and the new one gets a number. */
export async function enterBranch(root: string, stage: Stage): Promise<void> {
  await prepare(root);
  for (let attempt = 1; ; attempt++) {
    const name = `pom/stage-${stage.id}-${stage.slug}${attempt > 1 ? `-${attempt}` : ""}`;
    if (await isInUse(root, name)) continue;
    await git(root, "switch", "--quiet", "--force-create", name);
    return;
  }
}
