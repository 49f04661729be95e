// A file as the program sees it. It lies in blocks, so that no step needs it in one piece.

// Small enough that most weights lie in blocks which a check never asks for.
const BLOCK = 1 << 16;
const CACHED_BLOCKS = 4096;
const MOST_AHEAD = 64;

export class VirtualFile {
    static #count = 0;
    number = ++VirtualFile.#count;
    #blocks = new Map();
    #blob;
    #run = { start: 0, end: 0 };

    /** With a blob it is one of the user's files, which is read only as far as it is needed. */
    constructor(blob) {
        this.#blob = blob;
        this.size = blob?.size ?? 0;
    }

    get isWritable() {
        return !this.#blob;
    }

    #block(index) {
        if (!this.#blocks.has(index)) this.#blocks.set(index, new Uint8Array(BLOCK));
        return this.#blocks.get(index);
    }

    /** Gets a range from the blob. Each call is slow, so it reads ahead of a run of reads. */
    #load(offset, length) {
        if (this.#blocks.size >= CACHED_BLOCKS) this.#blocks.clear();
        const needed = Math.ceil((offset + length) / BLOCK);
        let index = Math.floor(offset / BLOCK);
        while (index < needed && this.#blocks.has(index)) index++;
        if (index === needed) return;
        if (index !== this.#run.end) this.#run.start = index;
        const end = this.#run.end = needed + Math.min((index - this.#run.start) >> 1, MOST_AHEAD);
        const part = this.#blob.slice(index * BLOCK, end * BLOCK);
        const bytes = new Uint8Array(new FileReaderSync().readAsArrayBuffer(part));
        for (let at = 0; index < end; index++, at += BLOCK) {
            this.#blocks.set(index, bytes.subarray(at, at + BLOCK));
        }
    }

    /** The stored bytes of a range, a block at a time, each with its place in the range. */
    *#pieces(offset, length) {
        for (let done = 0; done < length;) {
            const start = (offset + done) % BLOCK;
            const size = Math.min(BLOCK - start, length - done);
            yield [
                this.#block(Math.floor((offset + done) / BLOCK)).subarray(start, start + size),
                done,
            ];
            done += size;
        }
    }

    read(into, offset) {
        const length = Math.max(0, Math.min(into.length, this.size - offset));
        if (this.#blob && length > 0) this.#load(offset, length);
        for (const [piece, at] of this.#pieces(offset, length)) into.set(piece, at);
        return length;
    }

    write(bytes, offset) {
        for (const [piece, at] of this.#pieces(offset, bytes.length)) {
            piece.set(bytes.subarray(at, at + piece.length));
        }
        this.size = Math.max(this.size, offset + bytes.length);
        return bytes.length;
    }

    toBlob() {
        return new Blob(Array.from(this.#pieces(0, this.size), ([piece]) => piece));
    }

    toText() {
        const bytes = new Uint8Array(this.size);
        this.read(bytes, 0);
        return new TextDecoder().decode(bytes);
    }
}
