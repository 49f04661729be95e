// Turns what was dropped or picked into files by path, and finds the model among them.

const MODEL_ENDING = /(\.onnx)?(\.gz)?$/i;
const MOST_FILES = 10_000;

async function addEntry(entry, files) {
    if (files.size >= MOST_FILES) throw new Error(`That is more than ${MOST_FILES} files.`);
    if (entry.isFile) {
        files.set(entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends)));
        return;
    }
    const reader = entry.createReader();
    for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
        for (const child of batch) await addEntry(child, files);
    }
}

export function pickedFiles(list) {
    return new Map(Array.from(list, (file) => [file.name, file]));
}

export async function droppedFiles(transfer) {
    const entries = Array.from(transfer.items, (item) => item.webkitGetAsEntry()).filter(Boolean);
    if (!entries.some((entry) => entry.isDirectory)) return pickedFiles(transfer.files);
    const files = new Map();
    for (const entry of entries) await addEntry(entry, files);
    if (files.size === 0) throw new Error("That folder is empty.");
    return files;
}

export function namedModels(files) {
    return [...files.keys()].filter((path) => /\.onnx(\.gz)?$/i.test(path));
}

/** The model's name, and the files in and below its folder. A lone file may have any name. */
export function findModel(all) {
    const [path, ...others] = all.size === 1 ? all.keys() : namedModels(all);
    if (!path) throw new Error(`None of these ${all.size} files ends in .onnx or .onnx.gz.`);
    if (others.length > 0) {
        throw new Error(`These are ${others.length + 1} models, and the page takes one at a time.`);
    }
    const folder = path.slice(0, path.lastIndexOf("/") + 1);
    const inside = [...all].filter(([name]) => name.startsWith(folder));
    const files = new Map(inside.map(([name, file]) => [name.slice(folder.length), file]));
    const size = inside.reduce((sum, [, file]) => sum + file.size, 0);
    return { name: path.slice(folder.length), files, size };
}

export function fixedName(name) {
    return name.replace(MODEL_ENDING, (_, _onnx, gz) => `.fixed.onnx${gz ? ".gz" : ""}`);
}
