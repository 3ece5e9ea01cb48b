// The JavaScript kernel, for bun and node. Cells come over a socket and all text leaves by standard output, so no
// output can pass for a reply. The block keeps these names from the cells.
{
  const { Buffer } = require("node:buffer");
  const { Console } = require("node:console");
  const { writeSync } = require("node:fs");
  const { connect, Socket } = require("node:net");
  const process = require("node:process");
  const { createInterface } = require("node:readline");
  const { setImmediate } = require("node:timers/promises");
  const { inspect, types } = require("node:util");
  const { Script } = require("node:vm");

  /** @typedef {{name: string, code: string, images: number, names: string[], functions: string, body: string}} Cell */

  /** @type {string[]} */
  const images = [];
  /** @type {Map<string, string[]>} */
  const sources = new Map();
  let room = 0;

  /**
   * Streams queue what a full pipe refuses, which would put it after the reply.
   * @param {Uint8Array} bytes
   */
  const write = (bytes) => {
    for (let done = 0; done < bytes.length; ) {
      try {
        done += writeSync(1, bytes, done);
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      }
    }
  };

  /** @param {string} text */
  const print = (text) => write(Buffer.from(`${text}\n`));

  /** @param {unknown} value */
  const describe = (value) => inspect(value, { depth: 4, maxStringLength: null, breakLength: 120 });

  /** @param {unknown[]} values */
  const display = (...values) => {
    for (const value of values) {
      const start = types.isUint8Array(value) ? Buffer.from(value.subarray(0, 4)).toString("hex") : "";
      if (!/^(89504e47|ffd8ff)/.test(start)) print(typeof value === "string" ? value : describe(value));
      else if (images.length < room) images.push(Buffer.from(/** @type {Uint8Array} */ (value)).toString("base64"));
      else print(`[An image was left out: a cell shows at most ${room}.]`);
    }
  };

  /**
   * The error with the frames of cells and files. A cell's frame quotes its line, since columns have moved.
   * @param {unknown} error
   * @returns {string}
   */
  const explain = (error) => {
    if (!types.isNativeError(error)) return `Uncaught ${describe(error)}`;
    const lines = [`${error.name}: ${error.message}`];
    for (const frame of String(error.stack).split("\n")) {
      const [, caller, cell, line] = /^(?: +at (?:async )?(?:(.*) \()?)?(<cell \d+>):(\d+)/.exec(frame) ?? [];
      // The call that starts a cell lies past its last line.
      const source = sources.get(cell)?.[+line - 1];
      if (source !== undefined) {
        const within = caller && !caller.startsWith("<") ? `, in ${caller}` : "";
        const place = `  at ${cell}, line ${line}${within}: ${source.trim().slice(0, 200)}`;
        if (lines.at(-1) !== place) lines.push(place);
      } else if (/^ +at .*[\\/].*:\d+/.test(frame) && !/\bnode:|\[eval\]/.test(frame)) {
        lines.push(`  ${frame.trim()}`);
      }
    }
    if (error.cause !== undefined) {
      lines.push(`Caused by ${types.isNativeError(error.cause) ? error.cause : describe(error.cause)}`);
    }
    return lines.join("\n");
  };

  /**
   * What a static import does and destructuring does not.
   * @param {object} module
   * @param {string[]} names
   */
  const exporting = (module, ...names) => {
    const missing = names.find((name) => !(name in module));
    if (missing) throw new SyntaxError(`The module has no export named '${missing}'`);
    return module;
  };

  /** @param {Cell} cell */
  const execute = async (cell) => {
    sources.set(cell.name, cell.code.split("\n"));
    /** @param {string} code */
    const compile = (code) =>
      new Script(code, {
        filename: cell.name,
        // From here, a name is resolved against the working directory.
        importModuleDynamically: (name, _, attributes) =>
          attributes?.type ? import(name, { with: { type: attributes.type } }) : import(name),
      });
    const [functions, body] = [compile(cell.functions), compile(`(async () => {${cell.body}\n})()`)];
    for (const name of cell.names) {
      // Built-in globals such as `crypto` may have no setter.
      if (!Object.getOwnPropertyDescriptor(globalThis, name)?.writable) {
        Object.defineProperty(globalThis, name, { value: undefined, writable: true, configurable: true });
      }
    }
    functions.runInThisContext();
    const value = await body.runInThisContext({ breakOnSigint: true });
    if (value !== undefined) display(typeof value === "string" ? describe(value) : value);
  };

  const serve = async () => {
    const [place, token] = String(process.env.OMP_KERNEL).split(" ");
    delete process.env.OMP_KERNEL;
    const channel =
      process.platform === "win32"
        ? connect(Number(place), "127.0.0.1")
        : new Socket({ fd: Number(place), readable: true, writable: true });
    channel.write(token);
    for await (const line of createInterface({ input: channel })) {
      /** @type {Cell} */
      const cell = JSON.parse(line);
      room = cell.images;
      let ok = true;
      try {
        await execute(cell);
      } catch (error) {
        ok = false;
        print(explain(error));
      }
      // A promise that the cell left rejected is reported in this turn of the loop.
      await setImmediate();
      channel.write(`${JSON.stringify({ ok, images: images.splice(0) })}\n`);
    }
    process.exit();
  };

  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (/** @type {string | Uint8Array} */ chunk, /** @type {unknown[]} */ ...rest) => {
      const encoding = /** @type {BufferEncoding} */ (typeof rest[0] === "string" ? rest[0] : "utf8");
      write(typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      const done = rest.at(-1);
      if (typeof done === "function") process.nextTick(done);
      return true;
    };
  }
  const console = new Console({ stdout: process.stdout, stderr: process.stderr, colorMode: false });
  Object.assign(globalThis, { console, display, require, __exporting: exporting });
  process.on("uncaughtException", (error) => print(explain(error)));
  process.on("unhandledRejection", (error) => print(explain(error)));
  // Nothing else stops a cell that has begun to await.
  process.on("SIGINT", () => process.exit(130));
  serve();
}
