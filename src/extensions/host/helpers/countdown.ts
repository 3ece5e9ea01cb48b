// Counting down the time that is left to answer a dialog.

const SECOND = 1000;

/** It starts when it is made. */
export class CountdownTimer {
  #ticking?: Timer;
  #expiry?: Timer;

  constructor(
    private timeoutMs: number,
    private tui: { requestRender(): void } | undefined,
    private onTick: (seconds: number) => void,
    private onExpire: () => void,
  ) {
    this.#start();
  }

  reset(): void {
    this.dispose();
    this.#start();
  }

  dispose(): void {
    clearInterval(this.#ticking);
    clearTimeout(this.#expiry);
  }

  #start(): void {
    const deadline = performance.now() + this.timeoutMs;
    const tick = (): void => {
      this.onTick(Math.max(0, Math.ceil((deadline - performance.now()) / SECOND)));
      this.tui?.requestRender();
    };
    this.#expiry = setTimeout(() => {
      this.dispose();
      this.onExpire();
    }, this.timeoutMs);
    this.#ticking = setInterval(tick, SECOND);
    tick();
  }
}
