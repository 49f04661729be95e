// The compatibility table, from `poolfix explain operators`.

import { showCell } from "./cell.js";
import { emptyFolder } from "./command.js";
import { byId, chip, counted, EVIDENCE, fill, h, toneOf } from "./dom.js";

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

let started;

/** One column for each runtime, with its newest release in front; or one for each release. */
function columnsOf(runtimes, chosen) {
    if (chosen < 0) {
        return runtimes.map(({ name, evidence, releases }, index) => (
            {
                label: name,
                target: name,
                evidence,
                index,
                release: releases.length - 1,
                isWhole: true,
            }
        ));
    }
    return runtimes[chosen].releases.map(({ id, versions, evidence }, release) => (
        { label: versions, target: id, evidence, index: chosen, release }
    ));
}

function cell(operator, column, meanings) {
    const { releases } = operator.runtimes[column.index];
    const status = releases[column.release];
    const { tone, sign } = toneOf(status);
    const differ = column.isWhole && releases.some((other) => other !== status);
    const label = `${operator.name} on ${column.target}: ${meanings[status]} (${column.evidence})`;
    const href = `#operators/${operator.name}/${column.target}`;
    const history = differ && h("span.history", releases.map((one) => h(`i.${toneOf(one).tone}`)));
    const properties = { href, title: label, ariaLabel: label, tabIndex: -1 };
    return h("td", h(`a.chip.${tone}.${column.evidence}`, properties, sign, history));
}

function rowOf(operator, columns, meanings) {
    const link = h("a", { href: `#operators/${operator.name}`, tabIndex: -1 }, operator.name);
    const cells = columns.map((column) => cell(operator, column, meanings));
    const faults = new Set(columns.flatMap(({ index }) => operator.runtimes[index].faults));
    const name = operator.name.toLowerCase();
    return {
        element: h("tr", h("th", { scope: "row" }, link), cells),
        name,
        text: [name, ...Array.from(faults, ({ says }) => says)].join(" ").toLowerCase(),
    };
}

/** Names that start with the query come first, then those that hold it, then other matches. */
function search(rows) {
    const query = byId("search").value.trim().toLowerCase();
    const found = rows.filter(({ text }) =>
        query.split(/\s+/).every((word) => text.includes(word))
    );
    const rank = ({ name }) => name.startsWith(query) + name.includes(query);
    found.sort((one, other) => rank(other) - rank(one));
    const body = fill(byId("support").tBodies[0], found.map(({ element }) => element));
    for (const link of body.querySelectorAll("a[tabindex='0']")) link.tabIndex = -1;
    body.querySelector("a")?.setAttribute("tabindex", 0);
    byId("support").parentElement.hidden = found.length === 0;
    fill(
        byId("found"),
        found.length > 0 ? counted(found.length, "operator") : "No operator matches.",
    );
}

function draw({ runtimes, operators, statuses }) {
    const columns = columnsOf(runtimes, byId("columns").selectedIndex - 1);
    const headings = columns.map(({ label, evidence }) =>
        h(`th.${evidence}`, { scope: "col", title: evidence }, h("span", label))
    );
    const head = h("thead", h("tr", h("th", { scope: "col" }, "Operator"), headings));
    const rows = operators.map((operator) => rowOf(operator, columns, statuses));
    fill(byId("support"), head, h("tbody")).classList.toggle("by-release", !columns[0].isWhole);
    byId("search").oninput = () => search(rows);
    search(rows);
}

/** The table is one stop for Tab, and the arrows move inside it. */
function moveFocus(event) {
    const from = event.target.closest("td, th");
    if (!STEPS[event.key] || !from || event.altKey) return;
    const [down, right] = STEPS[event.key];
    const row = byId("support").rows[from.parentElement.rowIndex + down];
    const link = row?.cells[from.cellIndex + right]?.querySelector("a");
    if (!link) return;
    event.preventDefault();
    byId("support").querySelector("a[tabindex='0']").tabIndex = -1;
    link.tabIndex = 0;
    link.focus();
}

function drawLegend(statuses) {
    fill(
        byId("legend"),
        h(
            "div.chips",
            Object.entries(statuses).map(([word, text]) => chip(word, "measured", text)),
        ),
        h(
            "div.chips",
            Object.entries(EVIDENCE).map(([evidence, meaning]) =>
                h("span", chip("right", evidence, evidence), ` ${meaning}`)
            ),
        ),
    );
}

async function start() {
    const table = await emptyFolder.json(["explain", "operators"]);
    byId("columns").append(...table.runtimes.map(({ name }) => h("option", `${name} by release`)));
    byId("columns").onchange = () => draw(table);
    byId("support").onkeydown = moveFocus;
    drawLegend(table.statuses);
    draw(table);
}

/** With an operator, and perhaps a target, it opens that cell. */
export function showOperators(operator, target) {
    if (operator) showCell(operator, target);
    else byId("cell").close();
    started ??= start().catch((error) => fill(byId("found"), error.message));
}
