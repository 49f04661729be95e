// The system calls of WASI preview 1 that the command makes, over files in memory.

import { VirtualFile } from "./file.js";

const ERRNO = { badf: 8, exist: 20, fbig: 22, inval: 28, io: 29, noent: 44, nosys: 52, rofs: 69 };
const [DIRECTORY, REGULAR_FILE] = [3, 4];
const [CREATE, EXCLUSIVE] = [1, 4];
const [STDOUT, STDERR, ROOT] = [1, 2, 3];
const FOLDER = { number: 0, size: 0 };

class Failure extends Error {}
class Exit extends Error {}

function fail(name) {
    throw new Failure(name);
}

class Process {
    memory;
    exitCode = 0;
    overflowed = false;
    streams = [new VirtualFile(), new VirtualFile(), new VirtualFile()];
    #open = new Map([...this.streams, FOLDER].map((file, fd) => [fd, { file, position: 0 }]));
    #nextDescriptor = ROOT + 1;

    constructor(args, files, { largestFile, onWrite }) {
        this.args = ["poolfix", ...args].map((word) => new TextEncoder().encode(`${word}\0`));
        Object.assign(this, { files, largestFile, onWrite });
    }

    // A view ends when the memory grows, and an address past 2 GiB arrives as a negative number.
    #view(address) {
        return new DataView(this.memory.buffer, address >>> 0);
    }

    #bytes(address, length) {
        return new Uint8Array(this.memory.buffer, address >>> 0, length >>> 0);
    }

    #put(address, number) {
        this.#view(address).setUint32(0, number, true);
    }

    #path(address, length) {
        const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(
            this.#bytes(address, length),
        );
        return text.split("/").filter((part) => part && part !== ".").join("/");
    }

    #find(path) {
        if (this.files.has(path)) return this.files.get(path);
        const isFolder = !path ||
            [...this.files.keys()].some((name) => name.startsWith(`${path}/`));
        return isFolder ? FOLDER : fail("noent");
    }

    #opened(fd) {
        return this.#open.get(fd) ?? fail("badf");
    }

    #describe(file, address) {
        this.#bytes(address, 64).fill(0);
        const status = this.#view(address);
        status.setBigUint64(8, BigInt(file.number), true);
        status.setUint8(16, file === FOLDER ? DIRECTORY : REGULAR_FILE);
        status.setBigUint64(32, BigInt(file.size), true);
    }

    /** Calls `move` for each buffer of a list, and stores and returns how many bytes it moved. */
    #transfer(list, count, result, move) {
        let total = 0;
        for (let i = 0; i < count; i++) {
            const buffer = this.#view(list + 8 * i);
            total += move(this.#bytes(buffer.getUint32(0, true), buffer.getUint32(4, true)), total);
        }
        this.#put(result, total);
        return total;
    }

    #read(fd, list, count, offset, result) {
        const { file } = this.#opened(fd);
        return this.#transfer(list, count, result, (into, done) => file.read(into, offset + done));
    }

    args_sizes_get(count, size) {
        this.#put(count, this.args.length);
        this.#put(size, this.args.reduce((sum, word) => sum + word.length, 0));
    }

    args_get(list, address) {
        this.args.forEach((word, i) => {
            this.#put(list + 4 * i, address);
            this.#bytes(address, word.length).set(word);
            address += word.length;
        });
    }

    environ_sizes_get(count, size) {
        this.#put(count, 0);
        this.#put(size, 0);
    }

    clock_time_get(_clock, _precision, result) {
        this.#view(result).setBigUint64(0, BigInt(Date.now()) * 1_000_000n, true);
    }

    proc_exit(code) {
        this.exitCode = code;
        throw new Exit();
    }

    fd_prestat_get(fd, result) {
        if (fd !== ROOT) fail("badf");
        this.#put(result, 0);
        this.#put(result + 4, "/".length);
    }

    fd_prestat_dir_name(_fd, name) {
        this.#bytes(name, 1)[0] = "/".charCodeAt(0);
    }

    fd_fdstat_get(fd, result) {
        const type = this.#opened(fd).file === FOLDER ? DIRECTORY : REGULAR_FILE;
        this.#bytes(result, 24).fill(0, 0, 8).fill(0xff, 8)[0] = type; // with all rights
    }

    fd_filestat_get(fd, result) {
        this.#describe(this.#opened(fd).file, result);
    }

    fd_seek(fd, offset, whence, result) {
        const open = this.#opened(fd);
        open.position = Number(offset) + [0, open.position, open.file.size][whence];
        this.#view(result).setBigUint64(0, BigInt(open.position), true);
    }

    fd_tell(fd, result) {
        this.fd_seek(fd, 0n, 1, result);
    }

    fd_read(fd, list, count, result) {
        const open = this.#opened(fd);
        open.position += this.#read(fd, list, count, open.position, result);
    }

    fd_pread(fd, list, count, offset, result) {
        this.#read(fd, list, count, Number(offset), result);
    }

    fd_write(fd, list, count, result) {
        const open = this.#opened(fd);
        if (!open.file.isWritable) fail("rofs");
        open.position += this.#transfer(list, count, result, (bytes, done) => {
            this.overflowed ||= open.position + done + bytes.length > this.largestFile;
            return this.overflowed && fd > ROOT
                ? fail("fbig")
                : open.file.write(bytes, open.position + done);
        });
        if (fd > ROOT) this.onWrite(open.position);
    }

    fd_close(fd) {
        if (!this.#open.delete(fd)) fail("badf");
    }

    path_open(_root, _lookup, name, length, flags, _rights, _inherited, _mode, result) {
        const path = this.#path(name, length);
        if (flags & EXCLUSIVE && this.files.has(path)) fail("exist");
        if (flags & CREATE && !this.files.has(path)) this.files.set(path, new VirtualFile());
        this.#open.set(this.#nextDescriptor, { file: this.#find(path), position: 0 });
        this.#put(result, this.#nextDescriptor++);
    }

    path_filestat_get(_root, _lookup, name, length, result) {
        this.#describe(this.#find(this.#path(name, length)), result);
    }

    path_readlink(_root, name, length) {
        this.#find(this.#path(name, length));
        fail("inval"); // no file is a link
    }

    path_rename(root, name, length, _newRoot, newName, newLength) {
        const file = this.#find(this.#path(name, length));
        this.path_unlink_file(root, name, length);
        this.files.set(this.#path(newName, newLength), file);
    }

    path_unlink_file(_root, name, length) {
        if (!this.files.delete(this.#path(name, length))) fail("noent");
    }
}

function systemCall(process, name) {
    return (...values) => {
        try {
            if (!process[name]) fail("nosys");
            process[name](...values);
            return 0;
        } catch (error) {
            if (error instanceof Failure) return ERRNO[error.message];
            if (error instanceof DOMException) return ERRNO.io; // the user's file has changed or gone
            throw error;
        }
    };
}

/**
 * Runs the command in a new instance. `files` maps paths to VirtualFiles, and gets those that it
 * writes. None may grow past `options.largestFile`, and `options.onWrite` hears of their sizes.
 */
export async function runCommand(module, args, files, options) {
    const process = new Process(args, files, options);
    const calls = new Proxy({}, { get: (_, name) => systemCall(process, name) });
    const { exports } = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: calls });
    process.memory = exports.memory;
    try {
        exports._start();
    } catch (error) {
        if (!(error instanceof Exit)) throw error;
    }
    return {
        exitCode: process.exitCode,
        overflowed: process.overflowed,
        stdout: process.streams[STDOUT].toText(),
        stderr: process.streams[STDERR].toText(),
    };
}
