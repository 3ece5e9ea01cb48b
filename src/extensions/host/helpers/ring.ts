// A queue of fixed capacity.

/** When it is full, adding at one end pushes an item out of the other, and returns that item. */
export class RingBuffer<T> {
  #slots: (T | undefined)[] = [];
  #start = 0;
  #length = 0;

  constructor(readonly capacity: number) {}

  get length(): number {
    return this.#length;
  }

  get isFull(): boolean {
    return this.#length === this.capacity;
  }

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  #slot(index: number): number {
    return (this.#start + index + this.capacity) % this.capacity;
  }

  #take(index: number): T | undefined {
    const item = this.at(index);
    this.#slots[this.#slot(index)] = undefined;
    this.#length--;
    return item;
  }

  push(item: T): T | undefined {
    const dropped = this.isFull ? this.shift() : undefined;
    this.#slots[this.#slot(this.#length)] = item;
    this.#length++;
    return dropped;
  }

  unshift(item: T): T | undefined {
    const dropped = this.isFull ? this.pop() : undefined;
    this.#start = this.#slot(-1);
    this.#slots[this.#start] = item;
    this.#length++;
    return dropped;
  }

  pop(): T | undefined {
    return this.isEmpty ? undefined : this.#take(this.#length - 1);
  }

  shift(): T | undefined {
    if (this.isEmpty) return undefined;
    const item = this.#take(0);
    this.#start = this.#slot(1);
    return item;
  }

  at(index: number): T | undefined {
    const fromStart = index < 0 ? index + this.#length : index;
    return fromStart >= 0 && fromStart < this.#length ? this.#slots[this.#slot(fromStart)] : undefined;
  }

  peek(): T | undefined {
    return this.at(0);
  }

  peekBack(): T | undefined {
    return this.at(-1);
  }

  clear(): void {
    this.#slots = [];
    this.#length = 0;
  }

  toArray(): T[] {
    return Array.from({ length: this.#length }, (_, index) => this.at(index) as T);
  }

  [Symbol.iterator](): Iterator<T> {
    return this.toArray().values();
  }
}
