// The poolfix command: running it in a worker, and spelling it for a shell.

/** Of a model with its data, and of what it expands to. docs/page.md states it. */
export const SIZE_LIMIT = 1e9;
// A fixed model is a little larger than its input.
const LARGEST_FILE = 1.1 * SIZE_LIMIT;

export class TooLarge extends Error {}

export async function fetchOwn(name) {
    const response = await fetch(name).catch(() => null);
    if (!response?.ok) {
        throw new Error(`${name} could not be loaded. Reload the page to try again.`);
    }
    return response.blob();
}

const program = fetchOwn("poolfix.wasm")
    .then((blob) => blob.arrayBuffer())
    .then(WebAssembly.compile);

// A worker inherits the page's Content-Security-Policy only if it starts from a blob.
const launcher = URL.createObjectURL(
    new Blob([`import ${JSON.stringify(import.meta.resolve("./worker.js"))};`], {
        type: "text/javascript",
    }),
);

/** A folder with these files, by path, in which commands run one after the other. */
export class Folder {
    #worker = new Worker(launcher, { type: "module" });
    #jobs = new Map();
    #count = 0;
    #ready;

    constructor(files = new Map()) {
        this.#worker.onmessage = ({ data }) => this.#hear(data);
        this.#worker.onerror = () => {
            const error = new Error(
                "poolfix could not start. It needs a browser of 2023 or later.",
            );
            this.#ready = Promise.reject(error);
            for (const job of this.#jobs.values()) job.reject(error);
        };
        this.#ready = program.then((module) => {
            this.#worker.postMessage({ module, files, largestFile: LARGEST_FILE });
        });
    }

    #hear({ id, written, result, failure }) {
        const job = this.#jobs.get(id);
        if (written) return job.onWrite?.(written);
        this.#jobs.delete(id);
        if (failure) job.reject(new Error(failure));
        else if (result.overflowed) job.reject(new TooLarge());
        else if (result.exitCode > 1) job.reject(new Error(result.stderr.trim()));
        else job.resolve(result);
    }

    /** Gives `stdout`, and the file named `output` as a blob. Exit 2 rejects with the message. */
    async run(args, { output, onWrite } = {}) {
        await this.#ready;
        return new Promise((resolve, reject) => {
            const id = this.#count++;
            this.#jobs.set(id, { resolve, reject, onWrite });
            this.#worker.postMessage({ id, args, output });
        });
    }

    async json(args) {
        return JSON.parse((await this.run([...args, "--format=json"])).stdout);
    }

    /** What still runs never answers. */
    close() {
        this.#worker.terminate();
    }
}

/** For the commands that need no model. */
export const emptyFolder = new Folder();

/** A file's name as an argument that is not taken for a flag or for standard input. */
export function asOperand(name) {
    return name.startsWith("-") ? `./${name}` : name;
}

export function shellLine(args) {
    const quoted = (word) =>
        /^[\w@+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
    return ["poolfix", ...args].map(quoted).join(" ");
}
