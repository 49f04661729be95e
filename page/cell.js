// One operator on one target, or on all, from `poolfix explain OPERATOR`.

import { emptyFolder, shellLine } from "./command.js";
import { byId, chip, commandBox, entry, EVIDENCE, fill, h, prose } from "./dom.js";

function releaseRun({ versions, status, types }, evidence, meanings) {
    const lists = Object.entries(types).map(([word, names]) =>
        entry(meanings[word], h("div.chips", names.map((name) => chip(word, evidence, name))))
    );
    const heading = h("h4", versions, chip(status, evidence, meanings[status]));
    return h("div.run", heading, h("dl.types", lists));
}

function mending({ mended, fix }) {
    if (mended === null) return "Not known. Check your model to see.";
    return [h("strong", mended ? "Yes" : "No"), fix && [": ", prose(fix)]];
}

function faultCard(fault) {
    const { versions, outcome, says, when, example } = fault;
    return h(
        "div.fault",
        h(
            "span.tags",
            h(`span.tag.${outcome === "fallback" ? "warning" : "error"}`, outcome),
            versions,
        ),
        h("strong", `It ${says}`),
        h(
            "dl",
            entry("When", when),
            entry("Example", example && h("pre", example)),
            entry("Mended", mending(fault)),
        ),
    );
}

function section({ name, title, evidence }, { runs, faults }, meanings) {
    return h(
        "section",
        h("h3", name, h("span.muted", title)),
        h("p.muted", `${evidence}: ${EVIDENCE[evidence]}`),
        runs.map((run) => releaseRun(run, evidence, meanings)),
        faults.map(faultCard),
    );
}

async function content(args) {
    const { runtimes, operators: [operator], statuses } = await emptyFolder.json(args);
    const mends = operator.mends.map(({ name, writes }) => h("li", h("code", name), ` ${writes}`));
    return [
        runtimes.map((runtime, i) => section(runtime, operator.runtimes[i], statuses)),
        mends.length > 0 && h("section", h("h3", "What poolfix can write instead"), h("ul", mends)),
        h("section", h("h3", "In a terminal"), commandBox(shellLine(args))),
    ];
}

export async function showCell(operator, target) {
    const dialog = byId("cell");
    const address = location.hash;
    const args = ["explain", asName(operator), ...target ? ["--target", target] : []];
    const shown = await content(args).catch((error) => h("p.message", error.message));
    if (location.hash !== address) return;
    fill(byId("cell-title"), target ? `${operator} on ${target}` : operator);
    fill(byId("cell-body"), shown);
    dialog.onclose = () => location.hash === address && history.pushState(null, "", "#operators");
    dialog.onclick = (event) => event.target === dialog && dialog.close();
    if (!dialog.open) dialog.showModal();
}

/** An address may hold anything, and only a name is to reach the command. */
function asName(text) {
    return text.replace(/\W/g, "_");
}
