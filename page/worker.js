// Runs commands off the main thread. The first message brings the program and the user's files.

import { VirtualFile } from "./file.js";
import { runCommand } from "./wasi.js";

const PROGRESS_STEP = 8 << 20;

async function run({ module, files, largestFile }, { id, args, output }) {
    let told = 0;
    const onWrite = (written) => {
        if (written - told >= PROGRESS_STEP) postMessage({ id, written: told = written });
    };
    const folder = new Map(files);
    try {
        const result = await runCommand(module, args, folder, { largestFile, onWrite });
        postMessage({ id, result: { ...result, output: folder.get(output)?.toBlob() } });
    } catch (error) {
        postMessage({ id, failure: `poolfix cannot go on in this browser: ${error.message}` });
    }
}

onmessage = ({ data: setup }) => {
    setup.files = [...setup.files].map(([path, blob]) => [path, new VirtualFile(blob)]);
    onmessage = ({ data }) => run(setup, data);
};
