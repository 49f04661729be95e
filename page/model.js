// The view that checks and fixes a model.

import {
    asOperand,
    emptyFolder,
    fetchOwn,
    Folder,
    shellLine,
    SIZE_LIMIT,
    TooLarge,
} from "./command.js";
import { byId, commandBox, counted, fill, h, sizeText } from "./dom.js";
import { findingCards } from "./findings.js";
import { droppedFiles, findModel, fixedName, namedModels, pickedFiles } from "./intake.js";
import { VerdictTable } from "./verdicts.js";

const SAMPLE = "ceil_mode.onnx";

const table = emptyFolder.json(["targets"]).then(({ runtimes }) => new VerdictTable(runtimes));
let current = null;

/** "start", "busy", "result" or "failure". The style sheet shows the parts that belong to each. */
function enter(state) {
    byId("model").dataset.state = state;
}

function showProgress(label, share) {
    byId("progress").hidden = !label;
    byId("progress-label").textContent = label ?? "";
    if (share === undefined) byId("progress-bar").removeAttribute("value");
    else byId("progress-bar").value = share;
}

function leave() {
    current?.close();
    current = null;
    showProgress(null);
    enter("start");
}

function showFailure(error, session) {
    const isLarge = error instanceof TooLarge;
    const message = isLarge
        ? `${session.model.name} comes to more than ${
            sizeText(SIZE_LIMIT)
        }, which is this page's limit.`
        : error.message;
    leave();
    fill(
        byId("failure"),
        h("h2", isLarge ? "Too large for a browser" : "poolfix cannot work on this"),
        h(isLarge ? "p" : "p.message", message),
        isLarge && [h("p", "Use the command instead:"), commandBox(shellLine(session.check))],
    );
    enter("failure");
}

function stillFails(report) {
    return report.verdicts.some(({ verdict }) => verdict === "fails");
}

function headline(report, summary) {
    const errors = report.findings.filter(({ level }) => level === "error").length;
    const mended = errors - summary.errors;
    if (report.refused) return ["bad", "No file can be written for these targets"];
    if (summary.errors > 0) {
        return ["bad", `${counted(errors, "error")}, of which poolfix mends ${mended || "none"}`];
    }
    if (stillFails(report)) {
        const rest = errors > 0 ? `poolfix mends ${counted(errors, "error")}` : "No errors";
        return ["mixed", `${rest}, but some releases refuse the model`];
    }
    if (errors > 0) {
        return [
            "good",
            `${counted(errors, "error")}, and poolfix mends ${errors > 1 ? "them" : "it"}`,
        ];
    }
    const doubted = summary.warnings > 0 || report.verdicts.some((v) => v.verdict === "not known");
    return doubted ? ["mixed", "No known error, but some doubt"] : ["good", "No errors"];
}

/** Null if no target is ticked. */
function chosenFlags(verdicts) {
    const insists = byId("insist").checked;
    const chosen = verdicts.chosen(insists);
    const targets = verdicts.isDefault && !insists ? [] : ["--target", chosen];
    return chosen ? [...targets, ...byId("guess").checked ? ["--guess"] : []] : null;
}

function save(blob, name) {
    const link = h("a", { href: URL.createObjectURL(blob), download: name });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The work on one model. Closing it ends its worker, and with that whatever awaits an answer. */
class Session {
    lacksData = false;
    #folder;
    #latestChoice;

    constructor(model) {
        this.model = model;
        this.operand = asOperand(model.name);
        this.check = ["check", this.operand];
    }

    close() {
        this.#folder?.close();
    }

    /** Does a piece of work, and shows its failure. */
    attempt(work) {
        return work().catch((error) => this === current && showFailure(error, this));
    }

    async open() {
        const { name, files, size } = this.model;
        if (size > SIZE_LIMIT) throw new TooLarge();
        this.#folder = new Folder(files);
        const data = files.size > 1 ? `, with ${counted(files.size - 1, "other file")}` : "";
        fill(byId("file-name"), name);
        fill(byId("file-size"), `${sizeText(size)}${data}`);
        enter("busy");
        showProgress("Reading the model");
        const verdicts = await table;
        verdicts.clear();
        await this.choose();
        enter("result");
        byId("file-name").focus();
        // One runtime at a time, since what is changed for one has a bearing on the others.
        for (const [i, row] of verdicts.rows.entries()) {
            showProgress(`Checking on ${row.runtime.name}`, i / verdicts.rows.length);
            const checked = await this.#folder.json([...this.check, "--target", row.runtime.name]);
            row.show(row.before, checked.files[0].verdicts);
        }
        showProgress(null);
    }

    /** Shows what `fix` would do for the targets that are chosen now. */
    async choose() {
        const verdicts = await table;
        const flags = chosenFlags(verdicts);

        const choice = this.#latestChoice = {};
        byId("outcome").ariaBusy = "true";
        byId("download").disabled = true;
        const answer = flags &&
            await this.#folder.json(["fix", this.operand, "--dry-run", ...flags]);
        if (choice !== this.#latestChoice) return;
        verdicts.showAfter(answer?.files[0].verdicts ?? []);
        if (answer) this.#showReport(answer.files[0], answer.summary, flags);
        else this.#showNoChoice();
        byId("outcome").ariaBusy = "false";
    }

    #showNoChoice() {
        fill(byId("headline"), "Tick at least one target").className = "vague";
        for (const id of ["remark", "command", "findings"]) fill(byId(id));
    }

    #remark(report) {
        if (this.lacksData) {
            return "A data file is missing. Drop it here too, or the model's folder.";
        }
        if (stillFails(report) && !byId("insist").checked) {
            return "Insist on every release, and poolfix tries to suit those too.";
        }
        if (!report.changed) return "There is nothing that poolfix would change for these targets.";
        return this.model.files.size > 1 &&
            "Keep the fixed model beside the data files that it names.";
    }

    #showReport(report, summary, flags) {
        const output = fixedName(this.model.name);
        const fix = ["fix", this.operand, "-o", asOperand(output), ...flags];
        const [tone, text] = headline(report, summary);
        const drawPool = async (node) =>
            (await this.#folder.run(["explain", ...flags, "--", this.operand, node])).stdout;
        this.lacksData = report.findings.some(({ code }) => code === "missing-data");
        fill(byId("headline"), text).className = tone;
        fill(byId("remark"), this.#remark(report));
        fill(byId("command"), commandBox(shellLine(fix)));
        fill(byId("findings"), findingCards(report.findings, drawPool));
        byId("download").disabled = !report.changed;
        byId("download").onclick = () => this.attempt(() => this.#download(fix, output));
    }

    async #download(fix, output) {
        const onWrite = (written) => showProgress(`Writing ${output}`, written / this.model.size);
        onWrite(0);
        save((await this.#folder.run(fix, { output, onWrite })).output, output);
        showProgress(null);
    }
}

/** Files without a model among them join a model that misses its data. */
async function take(promisedFiles) {
    try {
        const files = await promisedFiles;
        if (files.size === 0) return;
        location.hash = "";
        const joins = current?.lacksData && namedModels(files).length === 0;
        const model = findModel(joins ? new Map([...current.model.files, ...files]) : files);
        leave();
        const session = current = new Session(model);
        await session.attempt(() => session.open());
    } catch (error) {
        showFailure(error);
    }
}

function acceptDrops() {
    const mark = (isOver) => document.body.classList.toggle("dragging", isOver);
    document.ondragover = (event) => {
        event.preventDefault();
        mark(event.dataTransfer.types.includes("Files"));
    };
    document.ondragleave = (event) => mark(Boolean(event.relatedTarget));
    document.ondrop = (event) => {
        event.preventDefault();
        mark(false);
        take(droppedFiles(event.dataTransfer));
    };
}

export function startModelView() {
    const picker = byId("picker");
    picker.onchange = () => {
        take(pickedFiles(picker.files));
        picker.value = "";
    };
    byId("pick").onclick = byId("pick-another").onclick = () => picker.click();
    byId("sample").onclick = () => take(fetchOwn(SAMPLE).then((blob) => new Map([[SAMPLE, blob]])));
    byId("close").onclick = () => {
        leave();
        byId("pick").focus();
    };
    byId("verdicts").onchange = byId("outcome").onchange = () =>
        current.attempt(() => current.choose());
    fill(byId("size-limit"), sizeText(SIZE_LIMIT));
    acceptDrops();
    table.catch(showFailure);
}
