// The findings of a report, each with its nodes, its cause, its cure and perhaps a picture.

import { emptyFolder } from "./command.js";
import { counted, entry, fill, h, prose } from "./dom.js";

const OPEN_AT_FIRST = 3;
const MOST_SHOWN = 200;
const LEVELS = ["error", "warning", "note"];
const CELL_KINDS = { "#": "input", o: "padding", "+": "added", p: "pad", ".": "skipped" };

/** Findings that differ only in their node become one. What remains comes before what is mended. */
function grouped(findings) {
    const groups = new Map();
    for (const { node, scope, ...finding } of findings) {
        const key = JSON.stringify(finding);
        if (!groups.has(key)) groups.set(key, { ...finding, nodes: [] });
        if (node !== null) groups.get(key).nodes.push({ node, scope });
    }
    const rank = ({ level, fixed }) => 2 * LEVELS.indexOf(level) + fixed;
    return [...groups.values()].sort((one, other) => rank(one) - rank(other));
}

/** A paragraph of `poolfix explain CODE`. */
function paragraph(guide, heading) {
    const found = guide.split("\n\n").find((part) => part.trimStart().startsWith(heading));
    return prose(found.trim().slice(heading.length).trim());
}

function paintedCells(line) {
    return line.split(/(?<=^| )([#o+p.])(?= |$)/).map((part, i) =>
        i % 2 ? h(`span.cell.${CELL_KINDS[part]}`, part) : part
    );
}

function axisPicture(axis) {
    const cellsAt = axis.match(/^ {4}cells +/m)[0].length;
    const lines = axis.split("\n").map((line) => {
        if (!line.startsWith("    ")) return h("b", line.trim());
        const label = h("span.label", line.slice(4, cellsAt));
        return h("div", label, paintedCells(line.slice(cellsAt)));
    });
    return h("pre", { tabIndex: 0 }, lines);
}

/** The axes and the legend of `poolfix explain MODEL NODE`, or null if it drew none. */
function picture(text) {
    const parts = text.trim().split("\n\n");
    const drawn = parts.filter((part) => /^ {4}cells /m.test(part)).map(axisPicture);
    const legend = parts.at(-1).split(/ {2,}/).map((item) => h("span", paintedCells(item)));
    return drawn.length > 0 ? h("figure.windows", drawn, h("figcaption", legend)) : null;
}

function nodeList(nodes) {
    const names = nodes.slice(0, MOST_SHOWN).map(({ node, scope }) =>
        h("li", h("code.node", scope ? `${scope} > ${node}` : node))
    );
    const rest = nodes.length > MOST_SHOWN && h("li", `and ${nodes.length - MOST_SHOWN} more`);
    return h("ul.nodes", names, rest);
}

async function details(finding, drawPool) {
    const { code, nodes, expected, deviations, fix, proof, guess, hint } = finding;
    const guide = (await emptyFolder.run(["explain", code])).stdout;
    const isPool = nodes.length > 0 && (finding.form || finding.op_type?.includes("Pool"));
    // The command refuses to draw what it does not read as a pool.
    const drawing = isPool && await drawPool(nodes[0].node).then(picture, () => null);
    const effects = [expected && `PyTorch gives ${expected}`, ...deviations.map((d) => d.sentence)];
    return [
        h(
            "dl",
            entry("Nodes", nodes.length > 1 && nodeList(nodes)),
            entry("Effect", effects.some(Boolean) && effects.map((line) => line && h("div", line))),
            entry("Cause", paragraph(guide, "Cause:")),
            entry("Cure", paragraph(guide, "Cure:")),
            entry("Guess", guess),
            entry(finding.fixed ? "Written" : "Fix", fix && [fix, proof && h("div.muted", proof)]),
            entry("Next step", hint && prose(hint)),
        ),
        drawing,
    ];
}

function card(finding, isOpen, drawPool) {
    const { level, fixed, code, message, nodes } = finding;
    const body = h("div.body");
    const summary = h(
        "summary",
        h(
            "span.tags",
            h(`span.tag.${level}`, level),
            fixed && h("span.tag.mended", "mended"),
            code,
        ),
        h("strong", message),
        nodes.length > 0 && h(
            "span.where",
            h("code.node", nodes[0].node),
            nodes.length > 1 && ` and ${counted(nodes.length - 1, "other")}`,
        ),
    );
    const element = h("details.finding", { open: isOpen }, summary, body);
    const load = async () => fill(body, await details(finding, drawPool).catch((e) => e.message));
    element.addEventListener("toggle", load, { once: true });
    return element;
}

/** `drawPool` gives the text of `poolfix explain` for a node. */
export function findingCards(findings, drawPool) {
    const groups = grouped(findings);
    const rest = groups.length - MOST_SHOWN;
    return [
        groups.slice(0, MOST_SHOWN).map((finding, i) =>
            card(finding, i < OPEN_AT_FIRST && finding.level !== "note", drawPool)
        ),
        rest > 0 && h("p.muted", `The command lists ${counted(rest, "further finding")}.`),
    ];
}
