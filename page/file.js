// A file as the program sees it. It lies in blocks, so that no step needs it in one piece.

const BLOCK = 1 << 20;
const CACHED_BLOCKS = 256;

export class VirtualFile {
    static #count = 0;
    number = ++VirtualFile.#count;
    #blocks = new Map();
    #blob;

    /** With a blob it is one of the user's files, which is read only as far as it is needed. */
    constructor(blob) {
        this.#blob = blob;
        this.size = blob?.size ?? 0;
    }

    get isWritable() {
        return !this.#blob;
    }

    #block(index) {
        if (!this.#blocks.has(index)) {
            if (this.#blob && this.#blocks.size >= CACHED_BLOCKS) this.#blocks.clear();
            const part = this.#blob?.slice(index * BLOCK, (index + 1) * BLOCK);
            const bytes = part ? new FileReaderSync().readAsArrayBuffer(part) : BLOCK;
            this.#blocks.set(index, new Uint8Array(bytes));
        }
        return this.#blocks.get(index);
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
